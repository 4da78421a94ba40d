"""A model at full and at reduced precision, a node at a time over all the batches."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import Error
from tyval._language.types.base import Type
from tyval._tools.auditing.measuring import blank_row, compare
from tyval.onnx import _graphs as graphs
from tyval.onnx._observing import Run

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from onnx import NodeProto

    from tyval._interop.masks import Array
    from tyval._tools.auditing.rows import AuditRow
    from tyval.onnx._observing import Stepper

    Batches = Sequence[dict[str, Array]]


def is_float(array: Array) -> bool:
    return Type(array.dtype).kind == "float"


class Lockstep:
    """A subclass says how the reduced runs start and take a step, and which results get a row."""

    def __init__(self, stepper: Stepper, threshold: float) -> None:
        self._stepper, self.threshold = stepper, threshold
        self.rows: list[AuditRow] = []
        self.skipped: list[str] = []
        self.diverged: AuditRow | None = None
        self.stopped: str | None = None
        self.outputs: dict[str, AuditRow] = {}

    def _start(self, batches: Batches) -> list[Run]:
        raise NotImplementedError

    def _prepare(self, full: list[Run], reduced: list[Run]) -> list[dict[str, Any]]:
        """The keywords of each reduced run's next step."""
        raise NotImplementedError

    def _own_row(self, node: NodeProto, tensor: str, name: str, exact: list[Array]) -> AuditRow | None:
        """For a float result, with what its own rounding loses. None if it is of no interest."""
        raise NotImplementedError

    def _is_fatal(self, error: Error) -> bool:
        return False

    def _of_output(self, tensor: str, exact: list[Array], others: list[Array | None]) -> dict[str, Any]:
        return {}

    def run(self, batches: Batches, progress: Callable[[str, float], object]) -> None:
        nodes = self._stepper.nodes
        full, reduced = (
            [Run(self._stepper, batch, self._stepper.model.weight) for batch in batches],
            self._start(batches),
        )
        for at, node in enumerate(nodes):
            progress(graphs.printable(node.name or next(iter(node.output), "")), at / len(nodes))
            keywords = self._prepare(full, reduced)
            exact = [run.step() for run in full]
            try:
                others = [run.step(**own) for run, own in zip(reduced, keywords, strict=True)]
            except Error as error:
                if self._is_fatal(error):
                    raise
                # A rounded index or length can make a node fail.
                self.stopped, others = error.message, [{}] * len(batches)
            for tensor in exact[0]:
                self._add(node, tensor, [each[tensor] for each in exact], [each.get(tensor) for each in others])
            if self.stopped:
                return

    def _add(self, node: NodeProto, tensor: str, exact: list[Array], others: list[Array | None]) -> None:
        kind, made = Type(exact[0].dtype).kind, [name for name in node.output if name]
        if kind != "float" and all(y is not None and np.array_equal(x, y) for x, y in zip(exact, others, strict=True)):
            return
        name = graphs.printable(node.name or made[0]) + f" ({graphs.printable(tensor)})" * (len(made) > 1)
        is_output = tensor in self._stepper.model.outputs
        row = self._own_row(node, tensor, name, exact) if kind == "float" else blank_row(name, exact)
        if row is None and not (is_output or self.stopped):
            return
        figures = compare(exact, others) if kind in ("float", "integer", "bool") else {"snr_db": -math.inf}
        figures |= self._of_output(tensor, exact, others) if is_output and kind == "float" else {}
        row = dataclasses.replace(row or blank_row(name, exact), operator=graphs.printable(node.op_type), **figures)
        self.rows.append(row)
        if is_output:
            self.outputs[graphs.printable(tensor)] = row
        # An index or a decision that changes at all has diverged.
        if self.diverged is None and (row.snr_db < self.threshold or kind != "float" or self.stopped):
            self.diverged = row
