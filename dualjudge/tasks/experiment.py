"""The judge, the data and the method that a config describes, built and checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from omegaconf import DictConfig

from dualjudge.data import Pair, Source
from dualjudge.errors import InputError
from dualjudge.judging import (
    Aggregator,
    Evaluator,
    Method,
    Mode,
    PerCategory,
    Prompts,
    Scales,
    Steps,
    format_criteria,
)
from dualjudge.llm import Provider, equip
from dualjudge.runs import Tracker
from dualjudge.tasks.session import Session
from dualjudge.tasks.settings import Settings, build, resolved
from dualjudge.text import digest


@dataclass(frozen=True)
class Experiment:
    session: Session
    source: Source
    pairs: list[Pair]
    """The whole data, before `max_samples` cuts it."""
    evaluator: Evaluator

    @classmethod
    def of(cls, cfg: DictConfig) -> "Experiment":
        """Whatever can be found wrong with no call is found here, the cheapest checks first."""
        config = resolved(cfg)
        settings = Settings.of(config)
        provider = build(cfg, "provider", Provider)
        source = build(cfg, "data", Source)
        scales = build(cfg, "scale", Scales)
        mode = build(cfg, "mode", Mode)
        method = build(cfg, "method", Method)
        aggregator = build(cfg, "aggregator", Aggregator)
        tracker = build(cfg, "tracking", Tracker)
        prompts = Prompts(settings.prompts)
        pairs = list(source.pairs())
        if not pairs:
            where = config["data"].get("path") or source.name
            split = config["data"].get("split")
            raise InputError(
                f"data: {where} holds no pairs{f' of the split {split}' * bool(split)}."
            )
        if isinstance(mode, PerCategory) and aggregator.uses_rubric:
            for pair in pairs:
                mode.rubric_of(pair.category)  # Raises where a criteria file lacks the category.
        provider.check()

        judge = equip(provider, settings.output_dir / "cache.sqlite" if settings.cache else None)
        steps = Steps(judge, scales, prompts)
        return cls(
            Session(settings, config, provider, judge, tracker),
            source,
            pairs,
            Evaluator(steps, mode, method, aggregator, settings.orders, settings.seed),
        )

    def rubric_settings(self) -> dict[str, object]:
        """All that can change a rubric."""
        evaluator = self.evaluator
        mode = self._described("mode", evaluator.mode)
        if isinstance(evaluator.mode, PerCategory) and evaluator.mode.criteria_config:
            contents = digest(format_criteria(evaluator.mode.rubrics))[:16]
            mode = {"name": mode["name"], "criteria_hash": contents}
        return {
            "provider": evaluator.steps.provider.identity(),
            "data": self.source.identity(),
            "scale": {"comparison": str(evaluator.steps.scales.comparison)},
            "mode": mode,
            "method": self._described("method", evaluator.method),
            "prompts": evaluator.steps.prompts.identity(),
            "seed": evaluator.seed,
        }

    def verdict_settings(self) -> dict[str, object]:
        """All that can change a verdict."""
        scales = self.evaluator.steps.scales
        return {
            **self.rubric_settings(),
            "scale": {"scoring": str(scales.scoring), "comparison": str(scales.comparison)},
            "aggregator": self._described("aggregator", self.evaluator.aggregator),
            "orders": self.evaluator.orders,
        }

    def _described(self, group: str, component: object) -> Mapping[str, Any]:
        arguments = {k: v for k, v in self.session.config[group].items() if k != "_target_"}
        return {**arguments, "name": name_of(component)}


def name_of(component: object) -> str:
    """The `name` that its class gives itself, else the class's own. One inherited would mislead."""
    kind = type(component)
    return str(vars(kind).get("name") or f"{kind.__module__}.{kind.__name__}")
