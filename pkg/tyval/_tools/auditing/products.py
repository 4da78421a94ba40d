"""A model in which a recipe rounds the operands of products, and nothing else."""

from __future__ import annotations

import copy
import dataclasses
import zlib
from typing import TYPE_CHECKING, Any

import numpy as np

from tyval._base.errors import TypeMismatch, about, shorten, unknown_name
from tyval._tools.auditing.layers import layout_of
from tyval._tools.auditing.lockstep import Lockstep, is_float
from tyval._tools.auditing.measuring import blank_row, compare, likeness, measure
from tyval._tools.auditing.scheme import Rounded, needs_calibration, static_scales
from tyval.onnx import _graphs as graphs
from tyval.onnx._observing import Run, Stepper

if TYPE_CHECKING:
    from collections.abc import Container, Iterable, Iterator

    from onnx import NodeProto

    from tyval._api.precision.schemes import Scheme
    from tyval._interop.masks import Array
    from tyval._tools.auditing.layers import Layer, Network
    from tyval._tools.auditing.lockstep import Batches
    from tyval._tools.auditing.recipe import Plan, Recipe
    from tyval._tools.auditing.rows import AuditRow


class Quantized:
    """A recipe applied to a network: what each operand of each layer becomes."""

    def __init__(self, network: Network, recipe: Recipe) -> None:
        self.network, self._recipe, chosen = network, recipe, network.choose(recipe)
        self.layers = {layer.at: layer for layer, _ in chosen}
        self._choices = {layer.at: choice for layer, choice in chosen}
        self._extremes: dict[str, Array] = {}

    def without(self, names: Container[str]) -> Quantized:
        """The same with these layers wide."""
        other = copy.copy(self)
        other.layers = {at: layer for at, layer in self.layers.items() if layer.name not in names}
        return other

    def schemes(self, layer: Layer) -> Iterator[tuple[int, Scheme]]:
        """For the operands that are rounded, by their positions."""
        choice = self._choices[layer.at]
        for position in 0, 1:
            if scheme := choice.weights if position == layer.weight_position else choice.activations:
                yield position, scheme

    def with_static_scales(self) -> set[str]:
        """The activations whose range a calibration must find."""
        return {
            layer.node.input[position]
            for layer in self.layers.values()
            for position, scheme in self.schemes(layer)
            if position != layer.weight_position and needs_calibration(scheme)
        }

    def calibrate(self, stepper: Stepper, batches: Iterable[dict[str, Array]]) -> None:
        """Finds those ranges at full precision. It holds one batch, and no weight for longer than it is read."""
        names, network = self.with_static_scales(), self.network
        end = max(at for at, layer in self.layers.items() if names.intersection(layer.node.input))
        for batch in batches:
            run, unseen = Run(stepper, batch, network.read), set(names)
            for at in range(end + 1):
                for name, array in run.operands().items() if at in self.layers else ():
                    if name in unseen and is_float(array) and "min" in (found := compare([array], [array])):
                        unseen.remove(name)
                        least, greatest = self._extremes.get(name, (0, 0))
                        ends = min(found["min"], least), max(found["max"], greatest)
                        self._extremes[name] = np.array(ends, array.dtype)
                run.step()

    def static(self, name: str, scheme: Scheme) -> dict[str, Any]:
        if not needs_calibration(scheme):
            return {}
        if name not in self._extremes:
            raise TypeMismatch(f"the calibration gives {shorten(name)} no finite float value to fit a scale to")
        return static_scales(scheme, self._extremes[name])

    def plan(self, layer: Layer, position: int, scheme: Scheme, shape: tuple[int, ...]) -> Plan:
        layout = layout_of(layer.node, position, len(shape))
        return self._recipe.plan(layer.name, scheme, layout, shape)

    def rounded(self, layer: Layer, position: int, plan: Plan, array: Array, batch: int = 0) -> Rounded:
        name = layer.node.input[position]
        static = None if position == layer.weight_position else self.static(name, plan.scheme)
        # A tensor has the same stochastic draws whatever else is rounded, and no other tensor has them.
        offset = zlib.crc32(f"{name!r} {batch}".encode()) << 31
        return Rounded(array, plan.scheme, plan.layout, offset=offset, static=static)

    def operands(self, layer: Layer, runs: list[Run]) -> Iterator[tuple[int, Plan, list[Rounded]]]:
        """Each rounded operand of the layer that the runs have come to: a weight once, or else one for each run."""
        for position, scheme in self.schemes(layer):
            own = runs[:1] if position == layer.weight_position else runs
            arrays = [run.operands()[layer.node.input[position]] for run in own]
            if is_float(arrays[0]):
                plans = [self.plan(layer, position, scheme, array.shape) for array in arrays]
                pairs = enumerate(zip(plans, arrays, strict=True))
                yield position, plans[0], [self.rounded(layer, position, *pair, batch) for batch, pair in pairs]


def replacements(
    layer: Layer, operands: Iterable[tuple[int, Plan, list[Rounded]]], count: int
) -> list[dict[int, Array]]:
    """What each of so many runs reads in place of the layer's own operands."""
    with about(f"layer {shorten(layer.name)}"):
        values = {position: [each.values() for each in rounded] for position, _, rounded in operands}
    return [{position: arrays[at % len(arrays)] for position, arrays in values.items()} for at in range(count)]


def logits_among(outputs: list[str], named: str | None) -> list[str]:
    if named is not None and named not in outputs:
        raise unknown_name("output", str(named), map(graphs.printable, outputs))
    return [named] if named else [name for name in outputs if "logit" in graphs.printable(name).lower()]


class Products(Lockstep):
    """Its rows are those of the weights, and then of the activations and the layers' results as they come."""

    def __init__(self, quantized: Quantized, stepper: Stepper, threshold: float, logits: list[str]) -> None:
        super().__init__(stepper, threshold)
        self._quantized, self._logits = quantized, logits
        self._measured: set[tuple[str, Plan]] = set()
        self._with_rounded_weights: list[Layer] = []
        self._products = {layer.node.output[0]: layer for layer in quantized.network.layers}

    def _start(self, batches: Batches) -> list[Run]:
        return [Run(self._stepper, batch, self._stepper.model.weight) for batch in batches]

    def _prepare(self, full: list[Run], reduced: list[Run]) -> list[dict[str, Any]]:
        if (layer := self._quantized.layers.get(full[0].at)) is None:
            return [{}] * len(reduced)
        operands = list(self._quantized.operands(layer, reduced))
        replaced = replacements(layer, operands, len(reduced))
        for position, plan, rounded in operands:
            name, is_weight = layer.node.input[position], position == layer.weight_position
            self._with_rounded_weights += [layer] * is_weight
            if (name, plan) not in self._measured:
                self._measured.add((name, plan))
                row = measure(graphs.printable(name), rounded, sees_masks=not is_weight)
                role, nbytes = ("weight", plan.nbytes(row.shape)) if is_weight else ("activation", None)
                self.rows.append(
                    dataclasses.replace(row, operator=role, layer=layer.name, scheme=plan.scheme, nbytes=nbytes)
                )
        return [{"replaced": own} for own in replaced]

    def _own_row(self, node: NodeProto, tensor: str, name: str, exact: list[Array]) -> AuditRow | None:
        return blank_row(self._products[tensor].name, exact) if tensor in self._products else None

    def _of_output(self, tensor: str, exact: list[Array], others: list[Array | None]) -> dict[str, Any]:
        return likeness(exact, others, is_logits=tensor in self._logits)

    @property
    def has_rounded(self) -> bool:
        return bool(self._measured)

    def finish(self) -> tuple[int, int]:
        """The bytes of all the model's weights, before and after."""
        network = self._quantized.network
        self.rows.sort(key=lambda row: row.operator != "weight")
        rounded = {layer.at for layer in self._with_rounded_weights}
        wide = (layer.weight for layer in network.layers if layer.at not in rounded)
        self.skipped = [graphs.printable(name) for name in dict.fromkeys(wide) if name]
        after = network.nbytes(network.still_stored(self._with_rounded_weights))
        return network.nbytes(network.still_stored(())), after + sum(row.nbytes or 0 for row in self.rows)
