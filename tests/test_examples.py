"""The folders in examples/, and the tutorial that goes through one of them."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.support.grading import grades, is_grading
from tests.support.runs import ROOT, json_lines

TUTORIAL = (ROOT / "docs" / "tutorial.md").read_text("utf-8")
YAML = re.findall(r"^```yaml\n(.*?)^```", TUTORIAL, re.S | re.M)
SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def copied(example):
    shutil.copytree(
        ROOT / "examples" / example, ".", dirs_exist_ok=True, ignore=lambda *_: ["outputs"]
    )


def test_the_tutorial_ends_in_a_failing_job(command, server, monkeypatch):
    copied("tutorial")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)

    def prefers_the_longer(call):
        """It gives the longer response a quality of 9, and the other 1."""
        if a := call.block("response_a"):
            b, text = call.block("response_b"), call.prompt
            for tag, own, other in (("response_a", a, b), ("response_b", b, a)):
                quality = 9 if len(own) > len(other) else 1
                text = text.replace(f"<{tag}>\n", f"<{tag}>\nquality={quality} ")
            call.body["messages"][-1]["content"] = text

    server.script = prefers_the_longer
    rubric, settings, workflow, _ = YAML
    assert [rubric, settings] == [Path(name).read_text() for name in ("rubric.yaml", "eval.yaml")]
    steps = yaml.safe_load(workflow)["jobs"]["compare"]["steps"]
    (job,) = (step["run"] for step in steps if step.get("run", "").startswith("dualjudge"))

    typed = re.findall(r"^dualjudge (.*)", TUTORIAL, re.M)
    assert [command(*shlex.split(line), "tracking=none").status for line in typed] == [0, 0, 3]

    shutil.rmtree("outputs/default")  # CI keeps only the cache.
    server.calls.clear()
    assert (command(*shlex.split(job)[1:]).status, server.calls) == (3, [])
    assert list(Path().glob(steps[3]["with"]["path"]))
    (comment,) = Path().glob(steps[-1]["run"].split()[-1])
    assert "new is worse than old: it won 0" in comment.read_text("utf-8")


def test_the_agent_example_needs_no_judge_and_prints_what_the_readme_shows(command, monkeypatch):
    copied("refund_agent")
    monkeypatch.setattr(sys, "path", list(sys.path))
    readme = (ROOT / "README.md").read_text("utf-8")
    (shown,) = re.findall(
        r"^\$ make run ARGS=examples/refund_agent/.*?\n(.*?)^```", readme, re.S | re.M
    )

    result = command("eval.yaml", "tracking=none")
    back = command("eval.yaml", "tracking=none", "compare.baseline=new")

    assert (result.status, back.status) == (0, 3)
    assert [line for line in shown.splitlines() if line not in result.out] == []


def test_the_rag_example_has_one_gate_for_checks_and_judged_criteria(run, server, monkeypatch):
    copied("rag")
    monkeypatch.setattr(sys, "path", list(sys.path))

    def judge(grounded):
        scores = {"Grounded": grounded, "On topic": 1}
        grades = [{"criterion": name, "reason": "So.", "score": s} for name, s in scores.items()]
        server.script = lambda call: json.dumps({"grades": grades})
        return run("eval.yaml", f"provider.model=says-{grounded}")

    passing, failing = judge(grounded=1), judge(grounded=0)

    assert (passing.status, failing.status) == (0, 3)
    assert [record["score"] for record in passing.records.values()] == [1] * 7 + [0.7]
    assert all(c.block("response").rpartition(" [")[0] in c.block("context") for c in server.calls)


def test_the_tutorials_nightly_job_fails_on_the_worse_night(command, server, monkeypatch):
    copied("tutorial")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    good, bad = (Path(name).read_text() for name in ("old.jsonl", "new.jsonl"))
    wrong = {row["response"] for row in json_lines("new.jsonl")}

    def fails_the_short_answers(call):
        if is_grading(call) and call.block("response") in wrong:
            return {"grades": [grade | {"score": 0} for grade in grades(call)["grades"]]}
        return grades(call)

    server.script = fails_the_short_answers
    steps = yaml.safe_load(YAML[-1])["jobs"]["grade"]["steps"]
    *_, job = (shlex.split(step["run"]) for step in steps if "run" in step)
    for answers, status in ((good, 0), (bad, 3)):
        Path("new.jsonl").write_text(answers)
        result = command(*job[1:])
        assert result.status == status, result.out
    assert (result.folder / "history.jsonl").is_relative_to(steps[3]["with"]["path"])


@pytest.mark.embedded
@pytest.mark.parametrize(("example", "pairs"), [("prompt_ab", 1), ("leaderboard", 6)])
def test_the_embedded_model_answers_and_judges(command, monkeypatch, example, pairs):
    """On one question, with short answers from the smallest model."""
    copied(example)
    monkeypatch.setattr(sys, "path", list(sys.path))
    systems = Path("systems.yaml").read_text().replace("360M", "135M")
    Path("systems.yaml").write_text(re.sub(r"max_tokens: \d+", "max_tokens: 6", systems))
    quick = ("provider.reason_words=0", "orders=one", "data.max_samples=1", "tracking=none")

    result = command("eval.yaml", f"provider.model={SMALL}", *quick)

    assert (result.status, result.results["counts"]["scored"]) == (0, pairs)
    name = "new" if example == "prompt_ab" else "smol-135m"
    (answer,) = json_lines(result.folder / "answers" / f"{name}.jsonl")
    assert answer["response"].strip()
    assert answer["cut_off"]
