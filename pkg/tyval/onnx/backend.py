"""tyval as an `onnx.backend.base.Backend`. The module itself serves as one too, as ONNX's test runner expects."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from onnx import defs, helper
from onnx.backend import base

from tyval._base.errors import TypeMismatch, UnsupportedError, shorten
from tyval._language.types.specs import from_dtype
from tyval.onnx._evaluator import Evaluator
from tyval.onnx._reading import type_code

if TYPE_CHECKING:
    from collections.abc import Sequence

    from onnx import ModelProto, NodeProto

__all__ = ["Backend", "is_compatible", "prepare", "run_model", "run_node", "supports_device"]


def _by_name(names: Sequence[str], inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, Mapping):
        return inputs
    listed = inputs if isinstance(inputs, list | tuple) else [inputs]
    if len(listed) != len(names):
        raise TypeMismatch(f"expected {len(names)} inputs ({', '.join(names)}), got {len(listed)}")
    return dict(zip(names, listed, strict=True))


class _Prepared(base.BackendRep):
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._outputs = base.namedtupledict("Outputs", evaluator.output_names)

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name, for a list or a dict of inputs."""
        return self._outputs(*self._evaluator.run(None, _by_name(self._evaluator.input_names, inputs)))


class Backend(base.Backend):
    """ONNX's standard interface to a runtime, over `tyval.onnx.Evaluator`."""

    @classmethod
    def supports_device(cls, device: str) -> bool:
        """Whether the device is the CPU."""
        return device.partition(":")[0] == "CPU"

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> bool:
        """Whether `prepare` takes the model."""
        try:
            cls.prepare(model, device)
        except UnsupportedError:
            return False
        return True

    @classmethod
    def prepare(cls, model: ModelProto, device: str = "CPU", **kwargs: Any) -> base.BackendRep:
        """The model, ready to `run`. The keyword `limits` bounds what it may cost."""
        if not cls.supports_device(device):
            raise UnsupportedError(f"tyval runs on the CPU, not on {shorten(device)}")
        return _Prepared(Evaluator(model, limits=kwargs.get("limits")))

    @classmethod
    def run_node(
        cls, node: NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """The outputs of one node, for a list or a dict of inputs. The keyword `opset_version` chooses its version."""
        given = _by_name([name for name in node.input if name], inputs)
        arrays = {name: np.asarray(value) for name, value in given.items()}
        arrays = {name: array.astype("T") if array.dtype == object else array for name, array in arrays.items()}
        graph = helper.make_graph(
            [node],
            "node",
            [helper.make_tensor_value_info(n, type_code(from_dtype(a.dtype)), a.shape) for n, a in arrays.items()],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        opset = helper.make_opsetid("", kwargs.get("opset_version", defs.onnx_opset_version()))
        return cls.prepare(helper.make_model(graph, opset_imports=[opset]), device, **kwargs).run(arrays)


is_compatible = Backend.is_compatible
"""Whether `prepare` takes the model."""
prepare = Backend.prepare
"""The model, ready to `run`."""
run_model = Backend.run_model
"""The outputs of a model, for a list or a dict of inputs."""
run_node = Backend.run_node
"""The outputs of one node, for a list or a dict of inputs."""
supports_device = Backend.supports_device
"""Whether the device is the CPU."""
