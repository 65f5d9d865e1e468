"""How long the report takes to open in Chromium."""

import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from scripts.benchmarks.answers import INSTANT
from scripts.benchmarks.harness import Line, judgebench, timed


def measure() -> Iterator[Line]:
    browser_path = os.environ.get("DUALJUDGE_TEST_BROWSER") or shutil.which("chromium")
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        data = ("data=file", f"data.path={judgebench(Path(folder))}")
        timed("run.py", INSTANT, *data, f"output_dir={folder}", "tracking=none")
        (report,) = Path(folder).glob("default/*/report.html")
        page = playwright.chromium.launch(executable_path=browser_path, args=quiet).new_page()
        began = time.perf_counter()
        page.goto(report.as_uri())
        page.locator(".item").first.wait_for()
        seconds, size = time.perf_counter() - began, report.stat().st_size / 1e6
    yield (
        "opening the report of 620 pairs, until they are listed",
        f"{seconds:.2f} s",
        "",
        f"{size:.1f} MB",
    )
