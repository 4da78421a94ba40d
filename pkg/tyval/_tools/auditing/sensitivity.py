"""What each layer's rounding alone does to a model's output, and which layers to keep wide for that."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tyval._base.errors import Error, TypeMismatch
from tyval._tools.auditing.lockstep import is_float
from tyval._tools.auditing.measuring import compare, likeness
from tyval._tools.auditing.products import replacements
from tyval._tools.auditing.rows import BROKEN, SensitivityRow, noise_power
from tyval.onnx import _graphs as graphs
from tyval.onnx._observing import Run

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from tyval._interop.masks import Array
    from tyval._tools.auditing.layers import Layer, Network
    from tyval._tools.auditing.lockstep import Batches
    from tyval._tools.auditing.products import Quantized
    from tyval._tools.auditing.recipe import Plan
    from tyval.onnx._observing import Stepper

_MOST_STEPS = 2**16


class Trial(NamedTuple):
    layer: Layer
    plan: Plan | None
    """Of its weight."""
    row: SensitivityRow


def try_each_layer(
    quantized: Quantized,
    stepper: Stepper,
    batches: Batches,
    logits: list[str],
    progress: Callable[[str, float], object],
) -> list[Trial]:
    """The run with one layer rounded is the full run up to that layer, so it is forked from there."""
    model, count = stepper.model, len(stepper.nodes)
    runs = [Run(stepper, batch, model.weight) for batch in batches]
    ends = [_finish(run.fork(), {}, count, logits or model.outputs) for run in runs]
    if not (exact := {name: [end[name] for end in ends] for name, array in ends[0].items() if is_float(array)}):
        raise TypeMismatch("sensitivity is measured at a float output, and this model computes none")
    trials, done, total = [], 0, sum(count - at for at in quantized.layers)
    for at in range(max(quantized.layers) + 1):
        if (layer := quantized.layers.get(at)) and (operands := list(quantized.operands(layer, runs))):
            progress(layer.name, done / total)
            done += count - at
            pairs = zip(runs, replacements(layer, operands, len(runs)), strict=True)
            try:
                ends = [_finish(run.fork(), replaced, count, list(exact)) for run, replaced in pairs]
            except Error:
                # A rounded index or length can make a node fail.
                ends = [{}] * len(runs)
            # An output that comes before the layer is as it was.
            later = [name for name in exact if quantized.network.makers[name] >= at]
            others = {name: [end.get(name) for end in ends] if name in later else [*exact[name]] for name in exact}
            snr_db, output = min((compare(exact[name], others[name])["snr_db"], name) for name in exact)
            plan, weight = next(((p, r[0].tensor) for k, p, r in operands if k == layer.weight_position), (None, None))
            row = SensitivityRow(
                name=layer.name,
                operator=layer.node.op_type,
                output=graphs.printable(output),
                snr_db=snr_db,
                **likeness(exact[output], others[output], is_logits=bool(logits)),  # type: ignore[arg-type]
                nbytes=plan.nbytes(weight.shape) if plan and weight is not None else 0,
                wide_nbytes=0 if weight is None else weight.nbytes,
            )
            trials.append(Trial(layer, plan, row))
        for run in runs:
            run.step()
    return sorted(trials, key=lambda trial: trial.row.snr_db)


def _finish(run: Run, replaced: dict[int, Array], count: int, names: Sequence[str]) -> dict[str, Array]:
    outputs: dict[str, Array] = {}
    for step in range(count - run.at):
        made = run.step(None if step else replaced)
        outputs |= {name: made[name] for name in made if name in names}
    return outputs


class _Option(NamedTuple):
    """To keep some layers wide. Those that share a weight go together."""

    names: list[str]
    cost: int
    noise: float
    """Their share of the output's error, as a power relative to the output's."""
    harm: float
    """The same as a KL divergence, where there is one."""


class Tradeoff:
    """Bytes against error. Small errors from different layers add, as powers and as KL divergences."""

    def __init__(self, network: Network, trials: Sequence[Trial]) -> None:
        weighted = [trial for trial in trials if trial.plan]
        kept = network.still_stored(trial.layer for trial in weighted)
        groups: dict[frozenset[str], list[Trial]] = {}
        for trial in weighted:
            groups.setdefault(network.sources[trial.layer.weight or ""], []).append(trial)
        self._noise, self._nbytes, self._options = (
            sum(noise_power(t.row.snr_db) for t in trials),
            network.nbytes(kept),
            [],
        )
        for sources, group in groups.items():
            narrow = sum({(trial.layer.weight, trial.plan): trial.row.nbytes for trial in group}.values())
            rows = [trial.row for trial in group]
            noise = sum(noise_power(row.snr_db) for row in rows)
            harm = noise if rows[0].kl_divergence is None else sum(min(r.kl_divergence or 0, BROKEN) for r in rows)
            cost = network.nbytes(sources - kept) - narrow
            self._options.append(_Option([row.name for row in rows], cost, noise, harm))
            self._nbytes += narrow

    def curve(self) -> list[tuple[int, float]]:
        """The model's bytes and an estimate of its SNR, as the layers that gain most for their bytes are kept wide."""
        nbytes, noise = self._nbytes, self._noise
        points = [(nbytes, noise)]
        for option in sorted(self._options, key=lambda o: -o.noise / o.cost if o.cost > 0 else -math.inf)[:-1]:
            nbytes, noise = nbytes + option.cost, noise - option.noise
            points = [*points * (option.cost > 0), (nbytes, noise)]
        return [(nbytes, -10 * math.log10(noise)) for nbytes, noise in points if 0 < noise < BROKEN / 2]

    def keep_wide(self, budget: int) -> list[str]:
        """The layers that take the most error away, within so many bytes for all the model's weights."""
        # A weight that must stay for another reader costs nothing to keep.
        free = [option for option in self._options if option.cost <= 0]
        if (room := budget - (least := self._nbytes + sum(option.cost for option in free))) < 0:
            raise TypeMismatch(f"the budget is {budget:,} bytes, and under this recipe the weights need {least:,}")
        paid = [option for option in self._options if 0 < option.cost <= room and option.harm > 0]
        return [name for option in free + _knapsack(paid, room) for name in option.names]


def _knapsack(options: list[_Option], room: int) -> list[_Option]:
    """Costs are rounded up to a unit, so the choice always fits."""
    if sum(option.cost for option in options) <= room:
        return options
    unit = max(math.gcd(*(option.cost for option in options)), -(-room // _MOST_STEPS))
    best, costs = np.zeros(room // unit + 1), [-(-option.cost // unit) for option in options]
    is_taken = np.zeros((len(options), best.size), bool)
    for option, cost, taken in zip(options, costs, is_taken, strict=True):
        with_it = best[: max(best.size - cost, 0)] + option.harm
        taken[cost:] = with_it > best[cost:]
        best[cost:] = np.maximum(best[cost:], with_it)
    chosen, left = [], best.size - 1
    for at in reversed(range(len(options))):
        if is_taken[at, left]:
            chosen.append(options[at])
            left -= costs[at]
    return chosen[::-1]
