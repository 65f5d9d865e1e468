"""From Hydra's config to typed objects, with one plain message for whatever is wrong in it."""

import os
import re
import sys
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from hydra.errors import InstantiationException
from hydra.utils import instantiate
from omegaconf import DictConfig, OmegaConf, open_dict
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from pydantic import BaseModel, Field, StrictInt, ValidationError, field_validator, model_validator

from dualjudge.errors import InputError, explain
from dualjudge.masking import masked, remember, remember_environment, remember_settings
from dualjudge.output import expect_user_code
from dualjudge.settings import (
    ADAPTIVE_MARGIN,
    MAX_REPEATS,
    MIN_LABELS,
    ONE_OR_MORE,
    TOLERANCE,
    Answers,
    GateRule,
    MaxWeight,
    OnError,
    Orders,
    Positive,
    References,
    Share,
    Threshold,
    UserPath,
)
from dualjudge.text import flattened

T = TypeVar("T")

GROUPS = ("task", "provider", "data", "scale", "mode", "method", "aggregator", "tracking")

_VARIABLE = re.compile(r"\$\{\s*oc\.env:\s*['\"]?(\w+)")

# A user's YAML file may inherit these keys from a built-in one, for a class that doesn't take them.
# Each is passed only where its value is not this default.
_PASSED_ONLY_IF_CHANGED: dict[str, dict[str, object]] = {
    "data": {"labels": None, "rows": None, "turns": "last"},
    "mode": {"guidance": None},
}

# The other keys under `compare` are read by task=compare alone.
_READERS_OF_COMPARE = {
    "systems": ("compare", "grade"),
    "baseline": ("compare", "rank", "grade", "judge"),
    "accept": ("grade",),
    "answers": ("compare", "grade"),
    "samples": ("compare", "grade"),
    "gate": ("compare", "rank", "grade", "judge"),
    "tolerance": ("compare", "rank", "grade", "judge"),
}


class CompareSettings(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """The keys under `compare`."""

    main_keys: ClassVar = ("systems",)

    systems: Annotated[list[UserPath], ONE_OR_MORE, Field(min_length=1)] | None = None
    baseline: str | None = None
    accept: bool = False
    answers: Answers = "auto"
    samples: Annotated[StrictInt, Field(ge=1, le=MAX_REPEATS)] = 1
    gate: GateRule | None = None
    tolerance: Share = TOLERANCE
    pairs: Literal["baseline", "all"] = "baseline"
    stop: Literal["never", "decided"] = "never"

    @model_validator(mode="after")
    def _has_systems_to_ask(self) -> "CompareSettings":
        if not self.systems and (self.samples > 1 or self.answers != "auto"):
            raise ValueError("samples and answers need compare.systems, the systems to ask")
        return self


class GradeSettings(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """The keys under `grade`."""

    main_keys: ClassVar = ("rubric", "min_score", "min_pass_rate", "max_breach_rate")

    rubric: str | None = None
    threshold: Annotated[float, Field(le=1, strict=True, allow_inf_nan=False)] | None = None
    min_score: Share | None = None
    min_pass_rate: Share | None = None
    max_breach_rate: Share | None = None
    human_score: str | None = None
    human_scale: str | None = None


class DetectSettings(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """The keys under `detect`."""

    main_keys: ClassVar = ("pack", "max_flag_rate")

    pack: Annotated[list[str], ONE_OR_MORE, Field(min_length=1)] | None = None
    threshold: Threshold | None = None
    on_error: OnError | None = None
    short_circuit: bool = True
    repeats: Annotated[StrictInt, Field(ge=1, le=MAX_REPEATS)] = 1
    max_flag_rate: Share | None = None
    split_pairs: bool = False


class CalibrateSettings(BaseModel, frozen=True, extra="forbid"):
    """The keys under `calibrate`."""

    main_keys: ClassVar = ("judges",)

    judges: Annotated[list[UserPath], ONE_OR_MORE] | None = None
    max_labels: Annotated[StrictInt, Field(ge=MIN_LABELS)] | None = None
    picked: Annotated[list[UserPath], ONE_OR_MORE] | None = None
    panel: UserPath | None = None
    shared_only: bool = False
    label_next: Annotated[StrictInt, Field(ge=0)] = 20


class CollectSettings(BaseModel, frozen=True, extra="forbid"):
    """The keys under `collect`."""

    arm: str | None = None
    max_weight: Annotated[list[MaxWeight], ONE_OR_MORE, Field(max_length=20)] | None = None
    half_life: Annotated[list[Positive], ONE_OR_MORE, Field(max_length=20)] | None = None


class Settings(BaseModel, frozen=True, extra="forbid", coerce_numbers_to_str=True):
    """The top-level keys."""

    project: str
    run_name: str | None = None
    output_dir: UserPath
    seed: StrictInt = 0
    orders: Orders = "both"
    adaptive_margin: Share = ADAPTIVE_MARGIN
    reference: References = "none"
    cache: bool | Literal["files"] = True
    max_cost: Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)] | None = None
    prompts: UserPath | None = None
    python_path: UserPath | None = None
    reason_language: str | None = None
    labels: Annotated[list[UserPath], ONE_OR_MORE, Field(min_length=1)] | None = None
    min_agreement: Share | None = None
    certify: float | str | None = None
    estimate: bool = False
    check_judge: bool = True
    grade: GradeSettings = GradeSettings()
    compare: CompareSettings = CompareSettings()
    detect: DetectSettings = DetectSettings()
    calibrate: CalibrateSettings = CalibrateSettings()
    collect: CollectSettings = CollectSettings()

    @field_validator("project")
    @classmethod
    def _names_a_folder(cls, project: str) -> str:
        reserved = project.startswith(("cache.sqlite", "cache_files", "mlflow.db", "mlartifacts"))
        if reserved or not re.fullmatch(r"\w([\w .-]{0,78}\w)?", project):
            raise ValueError(
                f"{project!r} can't name a project's folder. Use up to 80 letters and digits, "
                "with spaces, dots, - or _ between them"
            )
        if masked(project) != project:
            raise ValueError(f"{project!r} holds a secret, which a folder's name would show")
        return project

    def implied_tasks(self) -> dict[str, str]:
        """The tasks whose main key is set, as in {"detect": "detect.pack"}."""
        implied: dict[str, str] = {}
        for task, node in self:
            for key in getattr(node, "main_keys", ()):
                if getattr(node, key) not in (None, []):
                    implied.setdefault(task, f"{task}.{key}")
        return implied

    def refuse_keys_of_other_tasks(self, task: str | None) -> None:
        """Several tasks read a part of `compare`. A gate that none applied would pass unnoticed."""
        if task == "estimate":
            task = next(iter(self.implied_tasks()), "judge")
        if task not in ("judge", "rank", "grade", "criteria", "detect", "calibrate"):
            return
        for key in self.compare.model_dump(exclude_defaults=True):
            readers = _READERS_OF_COMPARE.get(key, ("compare",))
            if task not in readers:
                choices = " or ".join(f"task={reader}" for reader in readers)
                raise InputError(f"compare.{key} goes with {choices}. Add that too.")

    def extend_import_path(self) -> None:
        """The folder goes last, so that none of its files can hide a library."""
        if self.python_path and (folder := str(self.python_path.resolve())) not in sys.path:
            sys.path.append(folder)

    @property
    def cache_path(self) -> Path | None:
        name = "cache_files" if self.cache == "files" else "cache.sqlite"
        return self.output_dir / name if self.cache else None

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Settings":
        try:
            return cls.model_validate({k: v for k, v in config.items() if k not in GROUPS})
        except ValidationError as error:
            raise InputError(f"{explain(error)}.") from None


def resolved(cfg: DictConfig) -> dict[str, Any]:
    """The config as plain values, with every interpolation filled in."""
    try:
        config: Any = OmegaConf.to_container(cfg, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} needs a value: add {error.full_key}=...") from None
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None
    return dict(config)


def remember_secrets(cfg: DictConfig) -> None:
    """Those of the environment and the settings, and what a service is sent from a variable."""
    remember_environment()
    config = resolved(cfg)
    remember_settings(config)
    unresolved: Any = OmegaConf.to_container(cfg)
    for key, written in flattened(unresolved):
        if (variables := _VARIABLE.findall(str(written))) and may_hold_a_secret(key, config):
            remember(*(os.environ.get(name, "") for name in variables))
            if isinstance(written, str):  # It may decode to a mapping, or have a default.
                value = OmegaConf.select(cfg, key)
                is_nested = OmegaConf.is_config(value)
                remember_settings(OmegaConf.to_object(value) if is_nested else value, secret=True)


def may_hold_a_secret(key: str, config: Mapping[str, Any]) -> bool:
    """A variable is also the usual way to give a model's name, a path or an address."""
    group, name, *_ = *key.split("."), ""
    if group not in ("provider", "tracking") or name in ("model", "base_url", "uri", "path"):
        return False
    return name == "extra_body" or _is_users_class(config[group])


def _is_users_class(option: Any) -> bool:
    return not str(option.get("_target_")).startswith("dualjudge.")


def build(cfg: DictConfig, group: str, kind: type[T]) -> T:
    """The object that a group's `_target_` makes."""
    node = cfg.get(group)
    for key, default in _PASSED_ONLY_IF_CHANGED.get(group, {}).items():
        if isinstance(node, DictConfig) and node.get(key) == default:
            with open_dict(node := deepcopy(node)):
                node.pop(key, None)
    if isinstance(node, DictConfig) and _is_users_class(node):
        expect_user_code()
    try:
        built = instantiate(node, _convert_="all")
    except InstantiationException as error:
        match error.__cause__:
            case InputError() as cause:
                raise cause from None
            case ValidationError() as cause:
                raise InputError(f"{explain(cause, group)}.") from None
            case ImportError():
                raise InputError(
                    f"{group}: can't import {cfg[group]._target_}. Check the name, and that its "
                    f"module is installed or on PYTHONPATH. ({error.__cause__.__cause__})"
                ) from None
            case cause:
                raise InputError(f"{group}: {cause or error}") from None
    if not isinstance(built, kind):
        raise InputError(f"{group} needs a _target_ that builds a {kind.__name__}.")
    return built
