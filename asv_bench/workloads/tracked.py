"""The workloads as asv sees them: a graph of tyval's time for each group, and some of its memory.

Nothing is skipped here. A graph that lacks a case would look like one in which nothing got slower.
"""

from __future__ import annotations

import importlib.metadata
import re
import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import tyval as tv

from . import all_cases, command, frames, requests, rule_sets

if TYPE_CHECKING:
    from .case import Case


def _require_packages() -> None:
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    for requirement in project["dependency-groups"]["bench"]:
        importlib.metadata.distribution(re.split(r"[^\w.-]", requirement)[0])


def _benchmark(title: str, cases: dict[str, Case]) -> type:
    def setup(self: Any, name: str) -> None:
        if not cases[name].all_threads:
            tv.set_num_threads(1)
        self.work = cases[name].make()["tyval"]
        self.work()

    def time_tyval(self: Any, name: str) -> None:
        self.work()

    time_tyval.pretty_name = title  # type: ignore[attr-defined]
    members = {"params": [list(cases)], "param_names": ["case"], "rounds": 1, "repeat": (5, 20, 2.0), "timeout": 600}
    return type(re.sub(r"\W", "", title.title()), (), {**members, "setup": setup, "time_tyval": time_tyval})


def _benchmarks() -> dict[str, type]:
    _require_packages()
    groups: dict[str, dict[str, Case]] = {}
    for case in all_cases():
        groups.setdefault(case.group, {})[case.name] = case
    return {(made := _benchmark(*group)).__name__: made for group in groups.items()}


globals().update(_benchmarks())


class Memory:
    """Peaks of a whole process, with its inputs."""

    timeout = 600

    def peakmem_text_column(self) -> None:
        tv.evaluate("lower(carrier) + '-' + origin + '-' + dest", frames.flights())

    def peakmem_rule_set(self) -> None:
        rules = tv.RuleSet(rule_sets.texts("with lists, text and None", 2000), {"order": requests.Order})
        rules.run({"order": requests.ORDER})


class CommandMemory:
    params: ClassVar = [list(command.FORMATS)]
    param_names: ClassVar = ["format"]
    unit = "bytes"
    timeout = 600

    def track_peak(self, name: str) -> int:
        return command.peak_bytes(command.commands(command.FORMATS[name])["tyval"])
