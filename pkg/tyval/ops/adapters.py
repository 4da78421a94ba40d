"""Rows for the steps of adapters to and from text, bytes, JSON and vecs. Only lowering makes them."""

from __future__ import annotations

from tyval.ops.row import Op

STEPS: tuple[Op, ...] = ()
