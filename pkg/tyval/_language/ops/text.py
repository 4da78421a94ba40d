"""Rows for text and bytes."""

from __future__ import annotations

from tyval._language.ops.json import json_row
from tyval._language.ops.overload import Cost, sig
from tyval._language.ops.row import Op, defined

TEXT = "str bytes"
WALK = Cost(50, 0)
"""A kernel that finds code points pays for the bytes that it walks over, since an index may spare it most."""
FORMAT_COST = Cost(300, 2)


def _search(name: str, doc: str, cost: Cost = WALK, fails: bool = False, **properties: bool) -> Op:
    overload = sig("str, str, i64, i64 -> i64", home="text.methods", fails=fails, cost=cost)
    return Op(name, f"{name}(s, part, start=None, stop=None)", doc, overload, **properties)


def _splitting(name: str, usage: str, doc: str, operands: str) -> Op:
    return Op(name, usage, doc, sig(f"{operands} -> list[str]", home="text.splitting", fails=True, cost=Cost(60, 25)))


def _case(name: str, doc: str) -> Op:
    return Op(name, f"{name}(s)", doc, sig("str -> str", home="text.letters", fails=True))


def _kind(name: str, doc: str) -> Op:
    return Op(name, f"{name}(s)", doc, sig("str -> bool", home="text.letters", cost=Cost(30, 6)))


def _strip(name: str, doc: str) -> Op:
    spaces, chosen = sig("str -> str", home="text.methods"), sig("T, T -> T", "str", "text.methods")
    return Op(name, f"{name}(s, chars=None)", doc, spaces, chosen)


def _padding(name: str, doc: str) -> Op:
    return Op(name, f"{name}(s, width, fill=' ')", doc, sig("str, i64, str -> str", home="text.methods", fails=True))


TEXTS = (
    Op("len", "len(s)", "How many code points, bytes, or members of a JSON array or object.", sig("T -> i64", "str", "text.text", cost=WALK._replace(fixed=20)), sig("T -> i64", "bytes", "text.text", cost=Cost(10, 0)), sig("T -> i64", "json", "json.json", fails=True, gil=True, cost=Cost(10, 0.3)), is_lookup=True, takes_collections=True),
    Op("contains", "contains(s, part)", "Whether `part` occurs in `s`.", sig("T, T -> bool", TEXT, "text.text", cost=Cost(40, 6))),
    Op("startswith", "startswith(s, prefix, start=None, stop=None)", "Whether `s[start:stop]` starts with `prefix`, or with any of a tuple.", sig("T, T -> bool", TEXT, "text.text")),
    Op("endswith", "endswith(s, suffix, start=None, stop=None)", "Whether it ends so.", sig("T, T -> bool", TEXT, "text.text")),
    _search("find", "Where `part` first occurs within `s[start:stop]`, or -1."),
    _search("rfind", "Where it last occurs, or -1."),
    _search("index", "`find`, which fails if the part is not there.", fails=True, takes_collections=True),
    _search("rindex", "`rfind`, which fails if the part is not there.", fails=True),
    defined("count", "count(x, part=None, start=None, stop=None, axis=None, keepdims=False, by=None)", "For text, how often `part` occurs in `x[start:stop]`, without overlaps. For a collection, how many items equal `part`; or without it, how many are not None.", takes_collections=True),
    _search("count_parts", "`count` of text.", Cost(60, 12)),
    _splitting("split", "split(s, sep=None, maxsplit=-1)", "The parts between each `sep`, or the words between white space. It cuts at most `maxsplit` times.", "str, str, i64"),
    _splitting("rsplit", "rsplit(s, sep=None, maxsplit=-1)", "The same, cutting from the end.", "str, str, i64"),
    _splitting("split_words", "split_words(s, maxsplit)", "`split` without a `sep`.", "str, i64"),
    _splitting("rsplit_words", "rsplit_words(s, maxsplit)", "`rsplit` without a `sep`.", "str, i64"),
    _splitting("splitlines", "splitlines(s, keepends=False)", "The lines, perhaps with their ends.", "str, bool"),
    Op("join", "join(sep, items)", "The texts, with `sep` between them. A None among them gives None.", sig("str, list[str] -> str", home="text.splitting", fails=True)),
    defined("partition", "partition(s, sep)", "What is before the first `sep`, `sep`, and what is after it; or `(s, '', '')`."),
    defined("rpartition", "rpartition(s, sep)", "The same at the last `sep`; or `('', '', s)`."),
    _case("lower", "In lower case."),
    _case("upper", "In upper case."),
    _case("casefold", "In the form for comparing without regard to case."),
    _case("title", "With a capital at the start of each run of letters."),
    _case("capitalize", "With a capital at the start, and the rest in lower case."),
    _case("swapcase", "With each letter in its other case."),
    _kind("isalpha", "Whether there are characters, and all are letters."),
    _kind("isalnum", "The same for letters and numerals."),
    _kind("isdecimal", "The same for decimal digits of any script."),
    _kind("isdigit", "The same, and for digits such as `²`."),
    _kind("isnumeric", "The same, and for numerals such as `½`."),
    _kind("isspace", "The same for white space."),
    _kind("isascii", "Whether no character is beyond ASCII."),
    _kind("isprintable", "Whether no character is a control or a separator, but for the space."),
    _kind("islower", "Whether some letters have a case, and all those are small."),
    _kind("isupper", "Whether some letters have a case, and all those are capitals."),
    _kind("istitle", "Whether some letters have a case, and just the first of each run is a capital."),
    _strip("strip", "Without white space, or any of `chars`, at either end."),
    _strip("lstrip", "The same, at the start only."),
    _strip("rstrip", "The same, at the end only."),
    Op("removeprefix", "removeprefix(s, prefix)", "Without `prefix`, if it starts so.", sig("T, T -> T", TEXT, "text.text")),
    Op("removesuffix", "removesuffix(s, suffix)", "Without `suffix`, if it ends so.", sig("T, T -> T", TEXT, "text.text")),
    Op("replace", "replace(s, old, new, count=-1)", "With every `old`, or the first `count`, replaced by `new`.", sig("T, T, T, i64 -> T", TEXT, "text.text", fails=True, cost=Cost(60, 15))),
    _padding("ljust", "Filled on the right to `width` code points."),
    _padding("rjust", "Filled on the left."),
    _padding("center", "Filled on both sides."),
    Op("zfill", "zfill(s, width)", "Filled with zeros on the left, after any sign.", sig("str, i64 -> str", home="text.methods", fails=True)),
    Op("substr", "substr(s, start, stop=None)", "`s[start:stop]`, by code point, clamped as in Python.", sig("T, i64, i64 -> T", "str", "text.text", cost=WALK), sig("T, i64, i64 -> T", "bytes", "text.text", cost=Cost(20, 0)), is_lookup=True),
    Op("char_at", "char_at(s, i)", "`s[i]`: one code point of text, or one byte as a `u8`.", sig("T, i64 -> T", "str", "text.text", fails=True, cost=WALK), sig("T, i64 -> u8", "bytes", "text.text", fails=True, cost=Cost(20, 0)), is_lookup=True),
    Op("ord", "ord(s)", "The number of the one code point.", sig("str -> i64", home="text.methods", fails=True, cost=Cost(20, 0))),
    Op("chr", "chr(x)", "The text of the code point with that number.", sig("i64 -> str", home="text.methods", fails=True)),
    Op("format", "format(x, spec='')", "`x` as a placeholder with that specification writes it.", sig("T, str -> str", "bool str i64 u64 i128 u128 f64", "text.formats", fails=True, cost=FORMAT_COST)),
    Op("repr", "repr(x)", "As Python's: text in quotes, a number, or a list or a dict of those.", sig("T -> str", "str", "text.formats", fails=True, cost=Cost(50, 10))),
    defined("printf", "printf(format, ...)", "A constant format with its fields filled, as by Python's `str.format`."),
    json_row("to_json", "to_json(j)", "Compact JSON text.", "json -> str", cost=Cost(200, 0)),
    json_row("ext_text", "ext_text(x)", "The text form that the host gave.", "ext -> str", cost=Cost()),
    json_row("ext_json", "ext_json(x)", "The JSON form that the host gave.", "ext -> json", gives_none=True, cost=Cost()),
)  # fmt: skip
