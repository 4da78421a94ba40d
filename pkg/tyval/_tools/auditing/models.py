"""An ONNX model, run at full and at reduced precision side by side."""

from __future__ import annotations

import dataclasses
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import Error, TypeMismatch, shorten
from tyval._language.types.base import Type
from tyval._tools.auditing.measuring import compare, measure
from tyval._tools.auditing.rows import AuditRow
from tyval.onnx import _graphs as graphs
from tyval.onnx._feeding import all_arrays
from tyval.onnx._observing import observe
from tyval.onnx._reading import Model

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping

    from tyval._interop.masks import Array
    from tyval._tools.auditing.scheme import Scheme
    from tyval.onnx._observing import Step


class Comparison:
    """The reduced run rounds each float input, weight and result of a node. Within a node nothing is narrowed."""

    def __init__(self, source: Any, scheme: Scheme, is_excluded: Callable[..., bool], threshold: float) -> None:
        self.model, self._scheme, self._is_excluded, self._threshold = Model(source), scheme, is_excluded, threshold
        self.rows: list[AuditRow] = []
        self.skipped: list[str] = []
        self.diverged: AuditRow | None = None
        self.stopped: str | None = None
        self.outputs: dict[str, AuditRow] = {}
        self._makers = {name: node for node in self.model.graph.node for name in node.output}
        self._draws = 0
        """Stochastic rounding must not give each tensor the same draws."""

    def run(self, inputs: Mapping[str, Any] | None, progress: Callable[[str, float], object]) -> None:
        if inputs is None and self.model.inputs:
            names = ", ".join(map(shorten, self.model.inputs))
            raise TypeMismatch(f"the audit of a model runs it, so it needs inputs: {names}")
        feeds = all_arrays(self.model, inputs or {})
        rounded = {name: self._rounded(name, array, "input") for name, array in feeds.items()}
        reduced_run, count = observe(self.model, rounded, self._rounded), len(self.model.graph.node)
        for number, full in enumerate(observe(self.model, feeds)):
            progress(graphs.printable(full.name), number / count)
            try:
                reduced = next(reduced_run)
            except Error as error:
                if self._scheme.overflow == "raise":
                    raise
                # A rounded index or length can make a node fail.
                self.stopped = error.message
                self._add(full, {})
                return
            self._add(full, reduced.outputs)

    def _leaves_alone(self, name: str) -> bool:
        node = self._makers.get(name)
        names = (name,) if node is None else (name, node.name, node.op_type)
        return self._is_excluded(*map(graphs.printable, names))

    def _rounded(self, name: str, array: Array, role: str = "weight") -> Array:
        shown = graphs.printable(name)
        if Type(array.dtype).kind != "float":
            return array
        if self._leaves_alone(name):
            self.skipped.append(shown)
            return array
        if name not in self._makers:
            self.rows.append(dataclasses.replace(measure(shown, array, self._scheme, self._draws), operator=role))
        self._draws += array.size
        try:
            return self._scheme.apply(array, self._draws - array.size)
        except Error as error:
            raise error._about(f"tensor {shorten(shown)}") from None

    def _add(self, step: Step, reduced: Mapping[str, Array]) -> None:
        for tensor, exact in step.outputs.items():
            name, element = graphs.printable(step.name), Type(exact.dtype)
            name += f" ({graphs.printable(tensor)})" * (len(step.outputs) > 1)
            is_float = element.kind == "float"
            other = reduced.get(tensor)
            if not is_float and other is not None and np.array_equal(exact, other):
                continue
            if is_float and not self._leaves_alone(tensor):
                row = measure(name, exact, self._scheme, self._draws)
            else:
                row = AuditRow(name=name, type=str(element), shape=exact.shape)
            is_real = element.kind in ("float", "integer", "bool")
            figures = compare(exact, other) if is_real else {"snr_db": -math.inf}
            self.rows.append(row := dataclasses.replace(row, operator=graphs.printable(step.operator), **figures))
            if tensor in self.model.outputs:
                self.outputs[graphs.printable(tensor)] = row
            # An index or a decision that changes at all has diverged.
            if self.diverged is None and (row.snr_db < self._threshold or not is_float or self.stopped):
                self.diverged = row
