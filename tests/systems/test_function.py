"""The user's own function as a system: when its cached answers expire, and how it is called."""

import asyncio
import sys
import threading
from pathlib import Path

import pytest

from dualjudge.background import wait_for
from dualjudge.errors import InputError, JudgeError
from dualjudge.llm import Request
from dualjudge.systems import system_of

APPLICATION = {
    "shop/__init__.py": "",
    "shop/bot.py": (
        "from shop_prompts import PROMPT\n"
        "def answer(question):\n    from .search import find\n    return find(PROMPT + question)\n"
    ),
    "shop/search.py": "import shop.index\nfind = str\n",
    "shop/index.py": "",
    "shop_prompts.py": "PROMPT = 'Be brief.'\n",
    "texts/tone.txt": "Kind.",
    "unrelated.py": "",
}


@pytest.fixture(autouse=True)
def own_imports(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    for name in ("shop", "shop.bot", "shop_prompts"):
        sys.modules.pop(name, None)


def checkout(folder):
    for name, text in APPLICATION.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_text(text)
    return Path(folder)


def identity(folder, depends_on="texts"):
    return system_of({"call": "shop.bot:answer", "depends_on": depends_on}, folder).identity()


@pytest.mark.parametrize("name", APPLICATION)
def test_answers_expire_with_every_file_that_the_function_uses(name):
    folder = checkout("app")
    before = identity(folder)

    (folder / name).write_text(f"{APPLICATION[name]}# Edited.\n")

    assert (identity(folder) == before) == (name == "unrelated.py")


def test_a_missing_dependency_is_refused():
    with pytest.raises(InputError, match="depends_on: there is no file or folder"):
        identity(checkout("app"), ["texts", "prompt.txt"])


def test_a_second_checkout_is_not_answered_by_the_first():
    identity(checkout("old"))

    with pytest.raises(InputError, match="already has the name shop"):
        identity(checkout("new"))


def test_calls_that_hang_hold_up_neither_later_calls_nor_the_exit():
    release, threads = threading.Event(), []

    def answer(question):
        threads.append(threading.current_thread())
        return release.wait() if question == "Hang" else "Done"

    async def ask_many():
        hanging = system_of({"call": answer, "timeout": 0.01}).provider
        calls = (hanging.complete(Request("Hang")) for _ in range(40))  # More than a pool holds.
        errors = await asyncio.gather(*calls, return_exceptions=True)
        later = system_of({"call": answer, "timeout": 20}).provider
        return errors, await later.complete(Request("Why?"))

    try:
        errors, reply = wait_for(ask_many())
    finally:
        release.set()

    assert all("timed out" in str(error) for error in errors)
    assert reply.text == "Done"
    assert all(thread.daemon for thread in threads)


def test_a_timeout_inside_the_function_is_reported_as_its_own():
    async def answer(question):
        raise TimeoutError("the database is slow")

    with pytest.raises(JudgeError, match="raised TimeoutError: the database is slow"):
        wait_for(system_of({"call": answer}).provider.complete(Request("Why?")))
