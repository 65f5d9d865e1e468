"""Computes the table of docs/speed.md: what 1,000 pairs of JudgeBench's size cost.

    python scripts/cost_table.py FOLDER [--thinking 0]

FOLDER holds JudgeBench's gpt.jsonl and claude.jsonl. Every pair is judged with the real prompts by
a stand-in that counts their tokens, so it makes no call.
"""

import argparse
import copy
import json
from dataclasses import replace
from pathlib import Path

from dualjudge import Judge
from dualjudge.data import JudgeBench
from dualjudge.judging import Direct, Dual
from dualjudge.judging.cascade import TYPICAL_CLOSE_SHARES, AssumedCascade
from dualjudge.llm import LEAST, Anthropic, Gemini, OpenAI, Reply, Request, Usage
from dualjudge.llm.dry_run import DryRunProvider
from dualjudge.report.wording import dollars

BYTES_PER_TOKEN = 4
CRITERIA = 5
REASON_LENGTH = 300  # Characters, for each reason and each criterion's description.
SERVICES = (OpenAI, Anthropic, Gemini)


class TypicalJudge(DryRunProvider):
    """Writes consistent rubrics of `CRITERIA` criteria. The schema counts as input."""

    def __init__(self, thinking: int) -> None:
        super().__init__(OpenAI(), replace(LEAST, reason_length=REASON_LENGTH), deduplicate=False)
        self._thinking_tokens = thinking

    def check(self) -> None:
        """It needs no key."""

    async def complete(self, request: Request) -> Reply:
        schema = copy.deepcopy(request.schema or {})
        if "criteria" in request.kind:
            schema["properties"]["criteria"]["minItems"] = CRITERIA
        text = (await super().complete(replace(request, schema=schema))).text
        sent = request.prompt + json.dumps(schema)
        tokens_in, tokens_out = (len(part.encode()) // BYTES_PER_TOKEN for part in (sent, text))
        return Reply(text, input_tokens=tokens_in, output_tokens=tokens_out + self._thinking_tokens)


def row(label: str, usage: Usage, pairs: int, batch_api: bool = False) -> list[str]:
    calls, *tokens = (n / pairs for n in (usage.calls, usage.input_tokens, usage.output_tokens))
    prices = filter(None, (service(batch_api=batch_api).price() for service in SERVICES))
    costs = (dollars(1000 * price.of(*tokens)) for price in prices)
    return [label, f"{calls:.1f}", *(f"{count:,.0f}" for count in tokens), *costs]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--thinking", type=int, default=0, help="tokens of thinking in each call")
    options = parser.parse_args()
    pairs = list(JudgeBench("all", options.folder).pairs())
    usages = []
    for aggregator in (Direct(), Dual(), AssumedCascade(TYPICAL_CLOSE_SHARES)):
        judge = Judge(TypicalJudge(options.thinking), aggregator=aggregator)
        # One at a time, so that no two pairs share a rubric.
        if any(judge.compare_all([pair])[0].status != "ok" for pair in pairs):
            raise SystemExit("The stand-in's replies no longer fit the prompts.")
        usages.append(judge.usage)
    plain, dual, cascade = usages
    models = [service().model for service in SERVICES]
    for cells in (
        ["1,000 pairs", "calls a pair", "tokens in", "tokens out", *models],
        ["---", *["---:"] * (3 + len(models))],
        row("a plain judge in both orders", plain, len(pairs)),
        row("`dual`", dual, len(pairs)),
        row("the cascade", cascade, len(pairs)),
        row("the cascade in batches", cascade, len(pairs), batch_api=True),
    ):
        print(f"| {' | '.join(cells)} |")
    print("", *dict.fromkeys(service().price_note() for service in SERVICES), sep="\n")


if __name__ == "__main__":
    main()
