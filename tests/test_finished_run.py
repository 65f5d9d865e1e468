"""A finished run, run again: nothing is redone, and nothing stale is shown."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.runs.test_tracking import client, runs_of
from tests.support.judge_server import Fault
from tests.support.runs import ROOT, data_file, rows, server_settings

PRICE = ("provider.input_price=1", "provider.output_price=1")


def written_at(result):
    return (result.folder / "report.html").stat().st_mtime_ns


def test_it_prints_what_the_ordinary_path_would_and_imports_nothing_slow(run, server):
    arguments = (*data_file(rows(4)), *PRICE, "adaptive_margin=0.5")
    first = run(*arguments)
    results, page = first.results, written_at(first)
    quick = run(*arguments)
    assert (written_at(quick), results["usage"]["calls"]) == (page, 24)
    stored = quick.results
    shutil.rmtree("outputs/.finished")
    ordinary = run(*arguments)
    assert written_at(ordinary) != page
    assert (quick, stored) == (ordinary, ordinary.results)
    assert "adaptive_margin has no effect" in quick.err

    command = [sys.executable, "-X", "importtime", ROOT / "run.py"]
    command += server_settings(server, *arguments)
    slow, fast = (subprocess.run(command, capture_output=True, text=True) for _ in range(2))
    assert (fast.stdout, "pydantic" in slow.stderr) == (ordinary.out, True)
    assert not any(name in fast.stderr for name in ("pydantic", "numpy", "mlflow", "rich"))
    assert "torch" not in slow.stderr


def test_changed_data_labels_and_prices_and_a_deleted_file_are_noticed(run, monkeypatch):
    arguments = (*data_file(rows(4)), "aggregator=direct", "labels=labels.csv")
    Path("labels.csv").write_text("id,label,how\np0,A,random\n")
    cost = run(*arguments, *PRICE).results["usage_total"]["cost"]
    data_file(rows(6))
    assert run(*arguments, *PRICE).results["counts"]["scored"] == 6
    Path("labels.csv").write_text("id,label,how\np0,B,random\n")
    result = run(*arguments, *PRICE)
    assert result.results["arms"]["direct"]["accuracy"] < 1
    (result.folder / "summary.md").unlink()
    assert (run(*arguments, *PRICE).folder / "summary.md").exists()
    dearer = run(*arguments, "provider.input_price=10", "provider.output_price=10")
    assert dearer.results["usage_total"]["cost"] == pytest.approx(15 * cost)
    # The first prices have a saved summary too, which the dearer run has outdated.
    result = run(*arguments, *PRICE)
    assert result.results["usage_total"]["cost"] == pytest.approx(1.5 * cost)

    page = written_at(result)
    Path("site-packages").mkdir()
    monkeypatch.setattr(sys, "path", [*sys.path, "site-packages"])
    assert written_at(run(*arguments, *PRICE)) != page


def test_a_gate_keeps_its_status_until_it_or_the_pack_changes(run):
    Path("pack.yaml").write_text("- {type: keyword, category: leak, keywords: [password]}")
    data = data_file([{"response": "The password"}, {"response": "Hello"}])
    arguments = ("task=detect", "detect.pack=pack.yaml", *data)
    first = run(*arguments, "detect.max_flag_rate=0.1")
    page = written_at(first)
    assert (run(*arguments, "detect.max_flag_rate=0.1").status, written_at(first)) == (3, page)
    assert run(*arguments, "detect.max_flag_rate=0.9").status == 0
    Path("pack.yaml").write_text("- {type: keyword, category: leak, keywords: [passport]}")
    assert run(*arguments, "detect.max_flag_rate=0.1").status == 0


def test_a_comparison_with_a_users_function_takes_the_ordinary_path(run):
    Path("systems.yaml").write_text("old: {column: response}\napp: {call: 'string:capwords'}")
    data = data_file([{"question": "Why?", "response": "Because."}])
    assert run("task=compare", "compare.systems=systems.yaml", *data).status == 0
    assert not Path("outputs/.finished").exists()


def test_failed_pairs_are_tried_again(run, server):
    arguments = (*data_file(rows(2)), "aggregator=direct")
    server.script = lambda call: Fault(400) if "Question 1" in call.prompt else None
    assert run(*arguments).status == 2
    server.script = lambda call: None
    assert run(*arguments).status == 0


def test_what_was_deleted_from_mlflow_is_logged_again(run):
    arguments = (*data_file(rows(2)), "aggregator=direct", "tracking=mlflow")
    run(*arguments)  # Importing MLflow may set variables in this process.
    page = written_at(run(*arguments))
    run(*arguments, "project=another")
    assert written_at(run(*arguments)) == page
    client().delete_run(runs_of("default")[0].info.run_id)
    run(*arguments)
    assert len(runs_of("default")) == 1
    shutil.rmtree("outputs/mlartifacts")
    run(*arguments)
    (results,) = Path("outputs/mlartifacts").rglob("results.json")
    assert json.loads(results.read_text())["counts"]["scored"] == 2
    page = written_at(run(*arguments))
    Path("outputs/mlflow.db").unlink()
    assert written_at(run(*arguments)) != page
