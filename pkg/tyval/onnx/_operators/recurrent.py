"""Recurrent layers."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from tyval._base.errors import ParseError, UnsupportedError, shorten
from tyval._language.types.scalars import BOOL, I64
from tyval.onnx._loops import Turn, repeat
from tyval.onnx._operators.elementwise import activation
from tyval.onnx._operators.products import matmul
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._wires import Wire, apply, concat, where

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

# The number of gates, and the default activations.
_LAYERS = {"RNN": (1, ["Tanh"]), "GRU": (3, ["Sigmoid", "Tanh"]), "LSTM": (4, ["Sigmoid", "Tanh", "Tanh"])}
# The defaults of alpha and beta, for those that take them.
_PARAMETERS: dict[str, tuple[float, ...]] = {
    "Relu": (), "Tanh": (), "Sigmoid": (), "Softsign": (), "Softplus": (), "Affine": (1.0, 0.0), "LeakyRelu": (0.01,),
    "ThresholdedRelu": (1.0,), "ScaledTanh": (1.0, 1.0), "HardSigmoid": (0.2, 0.5), "Elu": (1.0,),
}  # fmt: skip


class _Cell(NamedTuple):
    """One direction's recurrence. The lists have an entry for each gate."""

    site: Site
    weights: list[Wire]
    biases: list[Wire]
    peepholes: list[Wire]
    functions: list[Callable[[Wire], Wire]]

    def fire(self, function: int, x: Wire) -> Wire:
        if (bound := self.site.get("clip")) is not None:
            x = apply("minimum", apply("maximum", x, -bound), bound)
        return self.functions[function](x)

    def recalled(self, gate: int, hidden: Wire) -> Wire:
        return matmul(hidden, self.weights[gate]) + self.biases[gate]

    def step(self, fed: Sequence[Wire], hidden: Wire, memory: Wire | None = None) -> list[Wire]:
        sums = [part + self.recalled(gate, hidden) for gate, part in enumerate(fed)]
        if self.site.name == "RNN":
            return [self.fire(0, sums[0])]
        if memory is None:
            update, reset = self.fire(0, sums[0]), self.fire(0, sums[1])
            is_linear = self.site.get("linear_before_reset")
            recalled = reset * self.recalled(2, hidden) if is_linear else self.recalled(2, reset * hidden)
            return [(1 - update) * self.fire(1, fed[2] + recalled) + update * hidden]

        def gate(at: int, seen: Wire) -> Wire:
            return self.fire(0, sums[at] + self.peepholes[at] * seen if self.peepholes else sums[at])

        admitted = gate(0, memory)
        kept = 1 - admitted if self.site.get("input_forget") else gate(2, memory)
        memory = kept * memory + admitted * self.fire(1, sums[3])
        return [gate(1, memory) * self.functions[2](memory), memory]


def _activations(site: Site, directions: int) -> list[Callable[[Wire], Wire]]:
    defaults = _LAYERS[site.name][1] * directions
    names = site.get("activations") or defaults
    if len(names) < len(defaults):
        raise ParseError(f"it needs {len(defaults)} activations, not {len(names)}")
    given = iter(site.get("activation_alpha", ())), iter(site.get("activation_beta", ()))

    def function(name: str) -> Callable[[Wire], Wire]:
        if name not in _PARAMETERS:
            raise UnsupportedError(f"the standard has no activation {shorten(name)}")
        parameters = list(map(next, given, _PARAMETERS[name]))
        return lambda x: activation(name, x, *parameters)

    return list(map(function, names))


def _swept(cell: _Cell, fed: list[Wire], states: list[Wire], lengths: Wire | None, is_backward: bool) -> list[Wire]:
    """The hidden state at each time, and the last states. Past a sequence's end its states stand still."""
    count, true = fed[0].length(0), cell.site.emitter.scalar(True, BOOL)

    def turn(number: Wire, before: Sequence[Wire]) -> Turn:
        time = count - 1 - number if is_backward else number
        after = cell.step([part.take(time) for part in fed], *before)
        if lengths is None:
            return Turn(true, after, after[:1])
        is_live = time < lengths
        after = [where(is_live, new, old) for new, old in zip(after, before, strict=True)]
        return Turn(true, after, [where(is_live, after[0], 0)])

    last, (history,) = repeat(count, true, states, turn)
    history = history.reshape(fed[0].lengths())
    return [history.reversed(0) if is_backward else history, *last]


@operator(*_LAYERS, since=7)
def _recurrent(site: Site, x: Wire, weights: Wire, recurrence: Wire, *operands: Wire | None) -> list[Wire]:
    biases, lengths, *initial, peepholes = (wire and wire.widened() for wire in (*operands, *[None] * 5)[:5])
    direction, is_batch_first = site.choice("direction", "forward", "reverse", "bidirectional"), site.get("layout")
    element, gates, directions = x.element, _LAYERS[site.name][0], 1 + (direction == "bidirectional")
    x = x.of_rank(3, "X").widened().moved(1 if is_batch_first else 0, 0)
    size = site.get("hidden_size") or recurrence.of_rank(3, "R").static(2, "the hidden size")
    weights = weights.widened().conform((directions, gates * size, None), "W")
    recurrence = recurrence.widened().conform((directions, gates * size, size), "R")
    biases = (biases or x.like(0).broadcast_to([directions, 2 * gates * size])).conform(
        (directions, 2 * gates * size), "B"
    )
    shape = [site.emitter.scalar(directions), x.length(1), site.emitter.scalar(size)]
    states = [
        state.of_rank(3, "a first state").moved(1 if is_batch_first else 0, 0) if state else x.like(0)
        for state in initial[: 1 + (site.name == "LSTM")]
    ]
    lengths = lengths and lengths.to(I64).reshape([x.length(1), 1])
    functions, each, sweeps = _activations(site, directions), len(_LAYERS[site.name][1]), []

    def by_gate(wire: Wire, count: int = gates) -> list[Wire]:
        return [wire.part(wire.rank - 1, at * size, (at + 1) * size) for at in range(count)]

    for at in range(directions):
        both = by_gate(biases.take(at), 2 * gates)
        seen = by_gate(peepholes.conform((directions, 3 * size), "P").take(at), 3) if peepholes else []
        cell = _Cell(site, by_gate(recurrence.take(at).moved(1, 0)), both[gates:], seen, functions[at * each :])
        products = by_gate(matmul(x, weights.take(at).moved(1, 0)))
        fed = [product + bias for product, bias in zip(products, both, strict=False)]
        first = [state.broadcast_to(shape).take(at) for state in states]
        sweeps.append(_swept(cell, fed, first, lengths, bool(at) or direction == "reverse"))
    history, *last = (concat([part.unsqueeze([0]) for part in parts], 0) for parts in zip(*sweeps, strict=True))
    history = history.permute((2, 1, 0, 3) if is_batch_first else (1, 0, 2, 3))
    return [wire.to(element) for wire in (history, *(state.moved(1 if is_batch_first else 0, 0) for state in last))]
