"""A plan whose inputs lie in the slots of a set's readings."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._core.loops.rules import RulePlan
from tyval._engine.lower.effort import Effort
from tyval._interop.forms import Form

if TYPE_CHECKING:
    from collections.abc import Sequence

    from tyval._engine.execution.executable import Executable


def plan_at(executable: Executable, places: Sequence[int], nullable: bool, effort: Effort | None = None) -> RulePlan:
    forms = tuple([Form(read, False, nullable, read=read if read._nests else None) for read in executable.read_types])
    prepared = executable.prepared_anew(forms, effort or Effort(executable.settings.limits), places)
    return RulePlan(prepared.plan, None if prepared.gives_one_plain_value else prepared.present)
