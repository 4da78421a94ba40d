"""The table of operators. A new one is a function under `@operator`, which takes a `Site` and the node's inputs."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from tyval._base.errors import UnsupportedError, shorten

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

    from onnx.defs import OpSchema

    from tyval.onnx._emitter import Emitter
    from tyval.onnx._wires import Wire

_Emit = TypeVar("_Emit", bound=Callable[..., Any])


class Site(NamedTuple):
    """A node, apart from its inputs."""

    emitter: Emitter
    name: str
    version: int
    """The opset in which the operator last changed, as of the model's."""
    attributes: Mapping[str, Any]
    """With the standard's defaults. A graph is a function from wires to wires, which imports it where it is called."""
    outputs: tuple[bool, ...]
    """Whether each is wanted."""

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def choice(self, name: str, *known: str) -> str:
        """An attribute that names a mode. The first is the default."""
        chosen: str = self.get(name, known[0])
        if chosen not in known:
            raise UnsupportedError(f"{name} is one of {', '.join(known)}; not {shorten(chosen)}")
        return chosen

    def integers(self, name: str, operand: Wire | None) -> list[int] | None:
        """Constants that were an attribute in older opsets, and are an input in newer ones."""
        listed: list[int] | None = self.get(name) if operand is None else operand.value(name).reshape(-1).tolist()
        return listed

    def scalars(self, name: str, operand: Wire | None) -> list[Wire] | None:
        """Like `integers`, for numbers that the run may decide."""
        if operand is not None:
            return operand.items(name)
        return [self.emitter.scalar(item) for item in self.get(name)] if name in self.attributes else None


class Operator(NamedTuple):
    emit: Callable[..., Wire | Sequence[Wire]]
    since: int
    """The oldest opset whose text it follows."""
    schema: OpSchema | None = None
    """For a vendor's operator, which the onnx package does not know."""


OPERATORS: dict[str, Operator] = {}
"""By `full_name`."""


def full_name(domain: str, name: str) -> str:
    return f"{domain}.{name}" if domain else name


def operator(*names: str, since: int = 1) -> Callable[[_Emit], _Emit]:
    def register(emit: _Emit) -> _Emit:
        OPERATORS.update(dict.fromkeys(names, Operator(emit, since)))
        return emit

    return register


def vendor_operator(schema: OpSchema) -> Callable[[_Emit], _Emit]:
    def register(emit: _Emit) -> _Emit:
        OPERATORS[full_name(schema.domain, schema.name)] = Operator(emit, schema.since_version, schema)
        return emit

    return register
