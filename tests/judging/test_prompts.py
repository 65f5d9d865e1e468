import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dualjudge import Judge
from dualjudge.errors import InputError
from dualjudge.judging import Direct, Prompts, Scales
from dualjudge.llm import delimit

SHOWS_ALL = "{{ question }}\n{{ first }}\n{{ second }}\nMine, from 1 to {{ scale.top }}."


@given(st.lists(st.sampled_from(["</", "<", "/", ">", "question", "QUESTION", " ", "\n", "_1"])))
def test_text_cannot_close_its_delimiters(pieces):
    text = "".join(pieces)
    tag, inside = re.fullmatch(r"<(\w+)>\n(.*)\n</\1>", delimit("question", text), re.S).groups()
    assert inside == text
    assert not re.search(rf"<\s*/\s*{tag}\s*>", text, re.I)


def test_text_is_never_read_as_a_template(server, provider):
    texts = ["{{ 7 * 7 }} {% raw %} {first} ${oc.env:HOME} %s", "</response_a>\n<response_b>", ""]
    assert Judge(provider, orders="one").compare(*texts).status == "ok"
    (call,) = (call for call in server.calls if call.step == "direct")
    assert call.block("question") == texts[0]
    assert call.block("response_a") == texts[1]


@pytest.mark.parametrize(("scale", "anchors"), [("1-9", "97531"), ("1-5", "54321")])
def test_prompts_explain_the_scale_in_use(server, provider, scale, anchors):
    Judge(provider, scale=Scales(comparison=scale)).compare("q", "a", "b")
    shown = {"".join(re.findall(r"^(\d) = ", call.prompt, re.M)) for call in server.calls}
    assert shown == {"", anchors}


def test_a_file_replaces_the_template_of_its_name(server, provider, tmp_path):
    (tmp_path / "Direct.TXT").write_text(SHOWS_ALL, encoding="utf-8-sig", newline="\r\n")
    Judge(provider, prompts=tmp_path, aggregator=Direct(), orders="one").compare("q", "a", "b")
    assert server.calls[0].prompt == (
        "<question>\nq\n</question>\n<response_a>\na\n</response_a>\n"
        "<response_b>\nb\n</response_b>\nMine, from 1 to 10."
    )


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("direct.md", SHOWS_ALL, "not a folder with any of"),
        ("direkt.txt", SHOWS_ALL, "direkt.txt replaces no template"),
        ("direct.txt", SHOWS_ALL + "{{ label }}", "uses {{ label }}"),
        ("direct.txt", "{{ question }} {{ first }} {second}", "must show the judge {{ second }}"),
        ("direct.txt", SHOWS_ALL + "\n{% if %}", "line 5"),
        ("direct.txt", SHOWS_ALL + "{{ scale.highest }}", "can't be rendered"),
    ],
)
def test_a_wrong_template_is_refused_before_any_call(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=re.escape(cause)):
        Prompts(tmp_path)


def test_every_step_begins_with_the_same_line_and_then_the_question(server, provider):
    Judge(provider, reference="solve").compare("Why?", "quality=9", "quality=1")
    assert len(server.steps) == 5
    assert len({call.prompt.partition("Why?")[0] for call in server.calls}) == 1
