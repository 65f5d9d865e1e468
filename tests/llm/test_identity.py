"""Which settings go into a provider's identity, and so into cache keys and fingerprints."""

from dataclasses import fields, replace

import pytest
from pydantic.dataclasses import dataclass

from dualjudge.llm import Local, OpenAI, Provider, Request
from dualjudge.llm.hosted import SERVICES
from dualjudge.llm.middleware.cache import cache_key

BUILT_IN = [Local, *SERVICES.values()]
OTHER_VALUES = {
    "model": "r/other",
    "base_url": "http://other.invalid",
    "api_key": "other",
    "api_key_env": "OTHER",
    "api_version": "other",
    "batch_api": True,
    "batch_cancel": True,
    "extra_body": {"top_p": 0.5},
    "extra_headers_env": "OTHER",
    "device": "cpu",
    "dtype": "float16",
    "enable_thinking": True,
    "reasoning_effort": "low",
    "structured_output": False,
}


def build(kind):
    if kind is Local:
        return Local()
    return kind("r/m", "http://judge.invalid", input_price=1, output_price=1)


def key(provider):
    return cache_key(provider.identity(), Request("Hello"))


@pytest.mark.parametrize("kind", BUILT_IN)
def test_every_setting_is_listed_once_as_affecting_replies_or_not(kind):
    public = [name for name in vars(build(kind)) if not name.startswith("_")]
    assert sorted(kind._identity_fields.names) == sorted(public)


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_setting_changes_the_key_unless_it_is_listed_as_not_affecting_replies(kind):
    provider = build(kind)
    lacking = dict.fromkeys(["batch_api", "batch_wait", "batch_cancel"], "has_batch_api")
    lacking["service_tier"] = "has_service_tiers"
    for name in (f.name for f in fields(kind) if getattr(kind, lacking.get(f.name, ""), True)):
        changed = replace(provider, **{name: OTHER_VALUES.get(name, 5)})
        assert (key(changed) == key(provider)) == (name in kind._identity_fields.excluded), name


@pytest.mark.parametrize("kind", BUILT_IN)
def test_a_new_option_changes_the_key_only_when_it_is_changed(kind, monkeypatch):
    before = key(build(kind))
    listed = replace(kind._identity_fields, included_if_changed={"top_p": 1.0})
    monkeypatch.setattr(kind, "_identity_fields", listed)

    def key_with(top_p):
        provider = build(kind)
        provider.top_p = top_p
        return key(provider)

    assert key_with(1.0) == before
    assert len({before, key_with(0.9), key_with(0.5), key_with(None)}) == 4


@pytest.mark.parametrize("kind", BUILT_IN)
def test_an_attribute_that_a_built_in_provider_does_not_list_is_left_out(kind):
    provider = build(kind)
    provider.calls_made = 3
    assert key(provider) == key(build(kind))


@pytest.mark.parametrize("base", [OpenAI, Local])
def test_a_users_subclass_adds_its_own_fields_and_attributes(base):
    @dataclass
    class Mine(base):
        persona: str = "strict"
        unset: str | None = None

        def __post_init__(self):
            super().__post_init__()
            self.greeting, self._scratch = "Hi", object()

    assert Mine().identity() == {**base().identity(), "persona": "strict", "greeting": "Hi"}
    assert key(Mine(persona="kind")) != key(Mine()) == key(Mine(concurrency=2))


def test_a_users_provider_is_identified_by_its_public_attributes_without_secrets():
    class Mine(Provider):
        model = "m"

        def __init__(self):
            self.url, self.api_key, self.timeout = "http://judge.invalid", "secret", 9

    assert Mine().identity() == {"type": "Mine", "model": "m", "url": "http://judge.invalid"}
