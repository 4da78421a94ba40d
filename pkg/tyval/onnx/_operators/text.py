"""Operators that search or split text."""

from __future__ import annotations

from tyval._base.errors import ParseError
from tyval._language.regex.program import program_for
from tyval._language.types.scalars import STR
from tyval.onnx._operators.table import Site, operator
from tyval.onnx._re2 import whole_match
from tyval.onnx._wires import Wire, apply


@operator("RegexFullMatch")
def _full_match(site: Site, x: Wire) -> Wire:
    if site.get("pattern") is None:
        raise ParseError("it lacks the attribute pattern")
    pattern = site.emitter.scalar(whole_match(site.get("pattern")), STR)
    # One that is too large is refused now, and not in each run.
    program_for("test", pattern.node.attr, None, lambda work: None)
    return site.emitter.wire(site.emitter.build.apply("matches", x.node, pattern.node), [x])


@operator("StringSplit")
def _split(site: Site, x: Wire) -> list[Wire]:
    emitter, build = site.emitter, site.emitter.build
    texts, most = x.reshape([x.size(), 1]).node, emitter.scalar(site.get("maxsplit", -1)).node
    if delimiter := site.get("delimiter"):
        split = build.apply("split", texts, emitter.scalar(delimiter, STR).node, most)
    else:
        split = build.apply("split_words", texts, most)
    # Storing the lists keeps each text from being split again for each of its parts.
    lists = emitter.wire(split, [x]).flat().unsqueeze([1])
    counts = emitter.wire(build.count_items(lists.node), [x])
    places = emitter.arange(apply("maximum", counts.reduce("max", [0, 1], keepdims=False), 0))
    parts = build.choose(
        (places < counts).node, lambda: build.item(lists.node, places.node), lambda: emitter.zero(STR).node
    )
    return [emitter.wire(parts, [x]).reshape([*x.lengths(), places.length(0)]), counts.reshape(x.lengths())]
