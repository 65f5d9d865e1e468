"""Setting up runs, and reading their output."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_FOLDER = r"^(?:Files +|Job \d+ .* · )(.+)$"


def json_lines(path):
    return [json.loads(line) for line in Path(path).read_bytes().split(b"\n") if line]


def cases(name):
    return json_lines(ROOT / "tests" / "cases" / f"{name}.jsonl")


def rows(count, categories=("x", "y")):
    """Labelled pairs that the fake judge gets right: A is better in the even ones."""
    return [
        {
            "id": f"p{i}",
            "category": categories[i // 2 % len(categories)],
            "question": f"Question {i}?",
            "response_a": f"First to {i}, quality={3 if i % 2 else 8}",
            "response_b": f"Second to {i}, quality={8 if i % 2 else 3}",
            "label": "AB"[i % 2],
        }
        for i in range(count)
    ]


def data_file(rows, name="pairs.jsonl"):
    """Writes the rows in the working folder, and returns the settings that read them."""
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "data=file", f"data.path={name}"


def server_settings(server, *arguments):
    defaults = {
        "provider": "openai_compatible",
        "provider.model": "fake",
        "provider.base_url": server.url,
        "tracking": "none",
    }
    given = {str(argument).partition("=")[0] for argument in arguments}
    return [*map(str, arguments), *(f"{k}={v}" for k, v in defaults.items() if k not in given)]


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def folders(self):
        return [Path(path) for path in re.findall(_FOLDER, self.out, re.M)]

    @property
    def folder(self):
        (folder,) = self.folders
        return folder

    @property
    def results(self):
        return json.loads((self.folder / "results.json").read_text())

    @property
    def records(self):
        lines = json_lines(self.folder / "records.jsonl")
        by_id = {record["id"]: record for record in lines}
        assert len(by_id) == len(lines), "an id has two lines"
        return by_id
