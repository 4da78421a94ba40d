"""The audit of an ONNX model, which is run."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tyval._base.errors import TypeMismatch
from tyval._tools.auditing.batches import read_batches
from tyval._tools.auditing.every_node import EveryNode
from tyval._tools.auditing.layers import Network
from tyval._tools.auditing.products import Products, Quantized, logits_among
from tyval._tools.auditing.report import Audit
from tyval._tools.auditing.sensitivity import Tradeoff, try_each_layer
from tyval._tools.auditing.wording import unshared_scales
from tyval.onnx._observing import Stepper
from tyval.onnx._reading import Model

if TYPE_CHECKING:
    from collections.abc import Callable

    from tyval._api.precision.schemes import Scheme
    from tyval._tools.auditing.lockstep import Lockstep
    from tyval._tools.auditing.recipe import Patterns, Recipe


class ModelAndInputs:
    def __init__(
        self, label: str, source: Any, inputs: Any, threshold: float, progress: Callable[[str, float], object]
    ) -> None:
        self._label, self._threshold, self._progress, model = label, threshold, progress, Model(source)
        self._batches = list(read_batches(model, inputs))
        if any(batch.keys() != self._batches[0].keys() for batch in self._batches):
            raise TypeMismatch("an input that has a default must be in every batch, or in none")
        self._stepper, self._network = Stepper(model), Network(model, self._batches[0])

    def round_all(self, scheme: Scheme, axis: int | None, exclude: Patterns) -> Audit:
        found = EveryNode(self._network, self._stepper, scheme, axis, exclude, self._threshold)
        found.run(self._batches, self._progress)
        report = self._report(found, scheme)
        report._notes = unshared_scales(len(found.unshared))
        return report

    def round_by(
        self, recipe: Recipe, calibration: Any, logits: str | None, *, sensitivity: bool, budget: int | None
    ) -> Audit:
        network, stepper = self._network, self._stepper
        quantized, outputs = Quantized(network, recipe), logits_among(network.model.outputs, logits)
        if quantized.with_static_scales():
            given = self._batches if calibration is None else read_batches(network.model, calibration, "calibration")
            quantized.calibrate(stepper, given)
        trials, kept, curve, start = [], [], [], 0.0
        if sensitivity or budget is not None:
            start = 0.9
            trials = try_each_layer(quantized, stepper, self._batches, outputs, self._part(0, start))
            tradeoff = Tradeoff(network, trials)
            curve, kept = tradeoff.curve(), [] if budget is None else tradeoff.keep_wide(budget)
        quantized = quantized.without(kept)
        found = Products(quantized, stepper, self._threshold, outputs)
        found.run(self._batches, self._part(start, 1))
        if not (trials or found.has_rounded):
            raise TypeMismatch("the recipe matches no layer: no product that it names is of floats")
        if found.outputs and all(row.not_finite == row.size for row in found.outputs.values()):
            raise TypeMismatch("on these inputs the model gives no finite output to compare, even at full precision")
        sizes = found.finish()
        report = self._report(found, None)
        report.source_nbytes, report.nbytes = sizes
        report.sensitivity, report._budget, report._curve = tuple(trial.row for trial in trials), budget, tuple(curve)
        report._kept_wide = tuple(kept)
        if others := network.out_of_reach():
            report._notes += (f"Not rounded: {', '.join(others)}.",)
        if found.outputs and not any(row.rms or row.max_error for row in found.outputs.values()):
            report._notes += ("On these inputs the model gives only zeros, which say nothing of its error.",)
        return report

    def _part(self, start: float, end: float) -> Callable[[str, float], object]:
        return lambda name, fraction: self._progress(name, start + fraction * (end - start))

    def _report(self, found: Lockstep, scheme: Scheme | None) -> Audit:
        report = Audit(self._label, scheme, found.rows, found.skipped)
        report._threshold, report._stopped = self._threshold, found.stopped
        report.diverged, report.outputs = found.diverged, found.outputs
        return report
