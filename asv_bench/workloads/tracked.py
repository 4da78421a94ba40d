"""The workloads as asv sees them: tyval's time alone, for each case."""

from __future__ import annotations

from typing import ClassVar

import tyval as tv

from . import all_cases
from .case import Unavailable

_CASES = {f"{case.group}: {case.name}": case for case in all_cases()}


class Workloads:
    params: ClassVar = [list(_CASES)]
    param_names: ClassVar = ["case"]
    timeout = 300

    def setup(self, name: str) -> None:
        case = _CASES[name]
        if not case.all_threads:
            tv.set_num_threads(1)
        try:
            self.work = case.make()["tyval"]
        except Unavailable as reason:
            # This is how asv is told to skip.
            raise NotImplementedError(reason) from reason
        self.work()

    def time_tyval(self, name: str) -> None:
        self.work()
