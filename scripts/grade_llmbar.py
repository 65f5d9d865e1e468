"""Judge LLMBar's pairs by grading each response alone, so that there is no order to flip with.

    python scripts/grade_llmbar.py natural.json [MODEL]

The response with the higher score wins. Replies are cached in outputs/, so a second run resumes.
"""

import json
import sys
import time
from pathlib import Path

from dualjudge.analysis.intervals import rate_of
from dualjudge.api.grader import Grader
from dualjudge.llm import Local

# Short, since the prompt's length sets the time. It was written before any run, and not tuned.
RUBRIC = [
    {"name": "Follows the instruction", "description": "It does just what was asked.", "weight": 1},
    {"name": "Correct", "description": "It has no mistake.", "weight": 1},
]


def main(data: str, model: str = Local.model) -> None:
    pairs = json.loads(Path(data).read_text("utf-8"))
    judge = Local(model, dtype="float32", reason_words=0)
    grader = Grader(RUBRIC, judge, cache="outputs/grade_llmbar.sqlite")
    started, by_grade, by_length, unscored = time.process_time(), [], [], 0
    for number, pair in enumerate(pairs, start=1):
        better, worse = pair[f"output_{pair['label']}"], pair[f"output_{3 - pair['label']}"]
        rows = [{"prompt": pair["input"], "response": response} for response in (better, worse)]
        high, low = (record.score for record in grader.grade_all(rows))
        unscored += high is None or low is None
        by_grade.append(high is not None and low is not None and high > low)
        by_length.append(len(better) > len(worse))
        print(f"{number} of {len(pairs)}: {high} against {low}", file=sys.stderr, flush=True)
    for name, right in ((f"grading with {model}", by_grade), ("the longer response", by_length)):
        if rate := rate_of(right):
            low, high = rate.interval
            print(f"{name}: right on {rate.count} of {rate.total} ({low:.0%} to {high:.0%})")
    print(f"A tie counts as wrong, and so do the {unscored} pairs that lack a score.")
    print(f"{grader.usage.calls} calls in {time.process_time() - started:.0f} CPU seconds.")


if __name__ == "__main__":
    main(*sys.argv[1:])
