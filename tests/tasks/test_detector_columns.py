from pathlib import Path

from tests.support.runs import data_file

PACK = """\
- type: llm_judge
  judge_prompt: "Given {context}, rate {response}. Use only {context}. {bad} {other}"
"""


def test_a_judge_sees_a_column_once_and_a_changed_cell_is_checked_again(run, server):
    Path("pack.yaml").write_text(PACK)
    server.script = lambda call: "SCORE: 0.1 REASON: It is so."
    rows = [
        {"id": i, "response": "quality=9", "context": f"Policy {i} {{response}}", "bad": 0}
        for i in "ab"
    ]
    settings = ("task=detect", "detect.pack=pack.yaml", "data.columns.label=bad", "cache=false")
    first = run(*data_file(rows), *settings)
    assert min(call.prompt for call in server.calls) == (
        "Given <context>\nPolicy a {response}\n</context>, rate <response>\nquality=9\n</response>."
        " Use only <context>. {bad} {other}"
    )
    assert "will not see" not in first.out
    rows[1]["context"] = "Another"
    second = run(*data_file(rows), *settings)
    assert (second.folder, len(server.calls)) == (first.folder, 3)
    assert "Another" in server.calls[-1].prompt

    assert run(*data_file(rows), *settings, "reason_language=German").folder != first.folder
    assert "in German" in server.calls[-1].prompt
