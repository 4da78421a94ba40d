"""The operation table as the generators see it: one entry for each kernel."""

from __future__ import annotations

import sys
import types
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterator

    from tyval._language.ops import Op, Overload
    from tyval._language.types.base import Type


class Entry(NamedTuple):
    name: str
    op: Op
    overload: Overload
    generic: Type | None
    policy: str | None
    parameters: list[Type]
    result: Type

    @property
    def reports_failure(self) -> bool:
        return self.overload.fails or self.overload.policy


def entries(*homes: str) -> Iterator[Entry]:
    """The kernels whose arithmetic lives in one of `homes`."""
    # The package's __init__ needs the extensions that are being built, so an empty package stands in for it.
    package = types.ModuleType("tyval")
    package.__path__ = [str(Path(__file__).parent.parent / "pkg" / "tyval")]
    sys.modules.setdefault("tyval", package)
    from tyval._language.ops import OPS, POLICIES, Instance

    for op in OPS.values():
        for overload in op.overloads:
            if overload.home in homes:
                for generic in overload.kernel_types():
                    for policy in POLICIES if overload.policy else (None,):
                        name = Instance(op, overload, generic, policy).name
                        parameters, result = overload.instantiate(generic)
                        unbound = len(parameters) - (overload.binder.operands if overload.binder else 0)
                        yield Entry(name, op, overload, generic, policy, parameters[:unbound], result)


def failure_type(entry: Entry) -> str:
    """The type that a C element function reports failure in: as wide as its first operand."""
    first = entry.parameters[0]
    return f"tv_u{first.bits}" if first.kind == "integer" else "tv_u64"


def write_if_changed(path: str, text: str) -> None:
    """Leaving an equal file alone spares the compiler."""
    target = Path(path)
    if not target.exists() or target.read_text("utf-8") != text:
        target.write_text(text, "utf-8")
