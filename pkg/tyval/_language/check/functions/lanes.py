"""Rules for vecs and registers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tyval._base.errors import TypeMismatch
from tyval._language.check.coercion import adapt, settle
from tyval._language.check.functions import Arguments, rule
from tyval._language.check.indexing import require_lane
from tyval._language.check.pointwise import call
from tyval._language.check.weak import Value
from tyval._language.ir.nodes import Node, Region
from tyval._language.ops import OPS
from tyval._language.types.scalars import I64, REG128, lane_count

if TYPE_CHECKING:
    from tyval._language.check.checker import Checker
    from tyval._language.types.base import Type


@rule("vec_first", "vec_last")
def _end_of_vec(cx: Checker, args: Arguments) -> Value:
    build = cx.build
    value = args.value("v")
    if value.type.element.kind != "vec":
        raise TypeMismatch(f"{args.name} takes a vec, not {value.type}", source=value.type)
    vec = settle(cx, value)
    has_any = build.apply("gt", build.apply("vec_len", vec), build.const(0, I64))
    some, empty = Region(), Region()
    with build.inside(some):
        some.results = (build.apply("vec_get", vec, build.const(0 if args.name == "vec_first" else -1, I64)),)
    empty.results = (build.const(None, vec.type.element.part),)
    return build.branch("if", has_any, (some, empty))


def _register_type(args: Arguments) -> Type:
    register = args.type("T")
    if register.kind != "register":
        raise TypeMismatch(f"T of {args.name} is a register type such as f32x4, not {register}", args.expr("T").span)
    return register


def _splat(cx: Checker, lane: Value, register: Type) -> Node:
    return cx.build.pointwise(OPS["reg_splat"], (adapt(cx, lane, register.part),), register)


@rule("reg_splat")
def _reg_splat(cx: Checker, args: Arguments) -> Value:
    return _splat(cx, args.value("x"), _register_type(args))


@rule("reg", variadic=True)
def _reg(cx: Checker, args: Arguments) -> Value:
    register = _register_type(args)
    count = lane_count(register)
    if len(args.extra) != count:
        raise TypeMismatch(f"{register} has {count} lanes, not {len(args.extra)}")
    lanes = []
    for expr in args.extra:
        value = cx.value(expr, register.part)
        with cx.at(expr.span):
            lanes.append(adapt(cx, value, register.part))
    node = _splat(cx, lanes[0], register)
    for index, lane in enumerate(lanes[1:], 1):
        node = cx.build.apply("reg_with_lane", node, cx.build.const(index, I64), lane)
    return node


@rule("lane", "reg_with_lane")
def _at_lane(cx: Checker, args: Arguments) -> Value:
    values = args.values()
    require_lane(values[0].type.element, values[1], args.expr("i"))
    return call(cx, args.name, *values)


@rule("reg_shuffle_bytes")
def _shuffle(cx: Checker, args: Arguments) -> Value:
    register = args.value("r")
    wanted = "16 constant integers from 0 to 15"
    mask = args.constant("mask", wanted, tuple)
    if len(mask) != 16 or not all(type(entry) is int and 0 <= entry < 16 for entry in mask):
        raise TypeMismatch(f"mask of reg_shuffle_bytes must be {wanted}", args.expr("mask").span)
    return call(cx, "reg_shuffle_bytes", register, cx.build.const(int.from_bytes(bytes(mask), "little"), REG128))
