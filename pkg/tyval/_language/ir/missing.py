"""What `nan="none"` does to an input."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from tyval._language.ir.builder import NodeBuilder
    from tyval._language.ir.nodes import Module, Node


def none_for_nan(build: NodeBuilder, value: Node) -> Node:
    """A float or a tensor of floats, with None for each NaN. Any other value stays as it is."""
    if (element := value.type.element).kind != "float":
        return value
    return build.choose(build.apply("isnan", value), lambda: build.const(None, element), lambda: value)


def as_read(module: Module, value: object) -> object:
    """One Python value that is to be adapted for an input outside any plan of the module."""
    return None if module.nan_is_none and isinstance(value, float | np.floating) and np.isnan(value) else value
