"""JSON Lines in, and the objects of a JSON array. Numerals stay text until the program's own adapters parse them."""

from __future__ import annotations

import bisect
import contextlib
import functools
import itertools
import json
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from tyval._api.adapters import convert
from tyval._base.errors import EvalError, shorten
from tyval._interop.forms import narrowest_holding
from tyval._interop.importers import import_array
from tyval._language.types.base import tensor_of
from tyval._language.types.scalars import BOOL, F64, I64, I128, JSON, STR, U64, U128
from tyval._tools.files.spelling import json_text
from tyval._tools.files.table import Batch, Column, EmptyFile, TableFile, batch_bytes, by_folded_name, folded
from tyval._tools.files.tensors import FileError
from tyval._tools.files.text_source import open_text

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator, Mapping, Sequence

    from tyval._interop.masks import Array
    from tyval._language.types.base import Type
    from tyval._tools.files.table import ReadOptions
    from tyval._tools.files.text_source import Chunk, TextSource

_AS_DATA = json.JSONDecoder()
_AS_TEXT = json.JSONDecoder(parse_int=str, parse_float=str, parse_constant=str)
_TEXT_OR_NONE = np.dtypes.StringDType(na_object=None)
_BOOL_TEXT = {True: "true", False: "false"}
_KINDS = {bool: "a bool", int: "a number", float: "a number", str: "text", list: "an array", dict: "an object"}
_EXACT_IN_F64 = 2**53


@contextlib.contextmanager
def read(path: str, label: str, options: ReadOptions) -> Iterator[TableFile]:
    with open_text(path, label, options) as source:
        yield JsonObjects(source, label, options, _lines)


class Texts(NamedTuple):
    """The text of each of some objects, and how to find the line on which one starts."""

    objects: list[bytes]
    line: Callable[[int], int]


def _lines(source: TextSource, size: int) -> Iterator[Texts]:
    def line(chunk: Chunk, row: int) -> int:
        numbered = enumerate(chunk.data.splitlines(), chunk.lines_before + 1)
        return next(itertools.islice((number for number, line in numbered if line.strip()), row, None))

    for chunk in source.chunks(len, size):
        yield Texts(list(filter(bytes.strip, chunk.data.splitlines())), functools.partial(line, chunk))


class JsonObjects(TableFile):
    has_header = False

    def __init__(
        self, source: TextSource, label: str, options: ReadOptions, split: Callable[[TextSource, int], Iterator[Texts]]
    ) -> None:
        """`split` gives at least one batch, of about so many bytes, from where a source stands."""
        self.label, self._source, self._split = label, source, split
        self.nulls: dict[Any, Any] = dict.fromkeys(options.nulls)
        self._width = len(options.wanted)
        self._records = self._read(source)
        self._first = next(self._records)
        keys = dict(self._first.keys)
        # A key may first appear anywhere.
        has_wanted = {*map(folded, (*options.wanted, *options.optional))} <= {*map(folded, keys)}
        if not keys or not has_wanted or options.keeps_all:
            for records in self._read(source.ahead()):
                keys |= records.keys
        if not keys:
            raise EmptyFile(f"{label} is empty")
        self.names = list(keys)
        self._has_rounds = False
        self.kept_types: dict[str, Type] = {}
        self._surveys: dict[tuple[str, bool], _Survey] = {}

    def follow(self, earlier: Self) -> None:
        self.kept_types, self._surveys = earlier.kept_types, earlier._surveys

    def infer(self, names: Sequence[str], kept: Sequence[str]) -> Mapping[str, Type]:
        def survey_of(name: str, is_kept: bool) -> _Survey:
            return self._surveys.setdefault((name, is_kept), _Survey(name, is_kept))

        inputs = {name: survey_of(name, False) for name in names}
        # `--null` does not apply to what is kept.
        outputs = {name: survey_of(name, bool(self.nulls)) for name in kept}
        surveys = dict.fromkeys([*inputs.values(), *outputs.values()])
        for records in itertools.chain([self._first], self._read(self._source.ahead())) if surveys else ():
            for survey in surveys:
                survey.add(records)
        self.kept_types = {name: survey.exact_type() for name, survey in outputs.items()}
        return {name: tensor_of(survey.type(), (None,)) for name, survey in inputs.items() if survey.has_values}

    def allow_rounds(self) -> None:
        self._has_rounds = True

    def batches(self, names: Sequence[str], is_whole: bool) -> Iterator[Batch]:
        rest = self._read(self._source.ahead()) if self._has_rounds else self._records
        if is_whole:
            yield _Records(self, _joined([records.texts for records in (self._first, *rest)]))
        else:
            yield self._first
            yield from (records for records in rest if records.rows)

    def fraction(self) -> float | None:
        return self._source.fraction()

    def _read(self, source: TextSource) -> Iterator[_Records]:
        return (_Records(self, texts) for texts in self._split(source, batch_bytes(self._width)))


def _joined(batches: list[Texts]) -> Texts:
    starts = list(itertools.accumulate((len(texts.objects) for texts in batches), initial=0))

    def line(row: int) -> int:
        at = bisect.bisect_right(starts, row) - 1
        return batches[at].line(row - starts[at])

    return Texts(list(itertools.chain.from_iterable(texts.objects for texts in batches)), line)


class _Records(Batch):
    def __init__(self, table: JsonObjects, texts: Texts) -> None:
        self._table, self.texts, self._lines = table, texts, texts.objects
        self.rows = len(self._lines)
        self._parsed: dict[json.JSONDecoder, list[dict[str, Any]]] = {}

    @functools.cached_property
    def keys(self) -> dict[str, None]:
        return dict.fromkeys(itertools.chain.from_iterable(self._objects(next(iter(self._parsed), _AS_TEXT))))

    def values(
        self, name: str, decoder: json.JSONDecoder = _AS_DATA, is_kept: bool = False
    ) -> tuple[list[Any], set[type]]:
        """The value of a key in each record, and the classes of those that are not None."""
        values = list(map(dict.get, self._objects(decoder), itertools.repeat(name)))
        classes = set(map(type, values))
        if type(None) in classes:
            self._refuse_other_spellings(name)
        if self._table.nulls and str in classes and not is_kept:
            # Arrays and objects cannot be looked up.
            is_text = list(map(str.__instancecheck__, values))
            texts, marked = list(itertools.compress(values, is_text)), _objects(values)
            marked[is_text] = _objects(list(map(self._table.nulls.get, texts, texts)))
            values = marked.tolist()
            classes = set(map(type, values))
        return values, classes - {type(None)}

    def column(self, name: str, type_: Type, is_kept: bool = False) -> Any:
        element = type_.element
        if element._nests:
            with self._placing(name):
                return import_array(json_text(self.values(name)[0]))
        if element.kind == "register":
            return _objects(self.values(name)[0])
        if element.kind in ("json", "vec"):
            values, classes = self.values(name)
            with self._placing(name):
                return _objects(values) if element is JSON and classes <= {list, dict} else json_text(values)
        values, classes = self.values(name, _AS_TEXT, is_kept)
        if len(type_.shape) > 1:
            return values
        if error := self.first_error(name, values, classes & {list, dict}, f"not {element}; declare it as json"):
            raise error
        try:
            return np.array(list(map(_BOOL_TEXT.get, values, values)) if bool in classes else values, _TEXT_OR_NONE)
        except UnicodeEncodeError:
            # The input's adapter will find the lone surrogate, and its row.
            return _objects(values)

    def kept(self, name: str, written_as: str) -> Column:
        if (element := self._table.kept_types[name]) is JSON:
            return Column(written_as, JSON, _objects(self.values(name, is_kept=True)[0]))
        with self._placing(name):
            return Column(written_as, element, convert(self.column(name, element, is_kept=True), element, source=STR))

    @contextlib.contextmanager
    def _placing(self, name: str) -> Iterator[None]:
        try:
            yield
        except EvalError as error:
            raise FileError(f"{self.place((error.index or (0,))[0])}, key {shorten(name)}: {error.message}") from None

    def place(self, row: int) -> str:
        return f"{self._table.label}, line {self.texts.line(row)}"

    def select(self, rows: Array) -> Batch:
        lines = list(map(self._lines.__getitem__, rows.tolist()))
        return _Records(self._table, Texts(lines, lambda row: self.texts.line(int(rows[row]))))

    def first_error(self, name: str, values: list[Any], classes: Collection[type], reason: str) -> FileError | None:
        """The error for the first value that has one of the classes."""
        if not classes:
            return None
        row = next(row for row, value in enumerate(values) if type(value) in classes)
        shown = f"{shorten(values[row])} is {_KINDS[type(values[row])]}"
        return FileError(f"{self.place(row)}, key {shorten(name)}: {shown}, {reason}")

    def _objects(self, decoder: json.JSONDecoder) -> list[dict[str, Any]]:
        if decoder not in self._parsed:
            try:
                parsed = decoder.decode("[" + b",\n".join(self._lines).decode() + "]")
            except (ValueError, RecursionError):
                parsed = None
            if parsed is None or len(parsed) != self.rows or set(map(type, parsed)) - {dict}:
                raise self._malformed(decoder)
            self._parsed[decoder] = parsed
        return self._parsed[decoder]

    def _malformed(self, decoder: json.JSONDecoder) -> FileError:
        for row, line in enumerate(map(bytes.decode, self._lines)):
            try:
                if type(decoder.decode(line)) is dict:
                    continue
                cause = ": expected an object"
            except json.JSONDecodeError as error:
                cause = f", column {error.colno}: not valid JSON ({error.msg.removesuffix(' at')})"
            except (ValueError, RecursionError):
                cause = ": a number is too long, or the nesting too deep"
            failure = FileError(f"{self.place(row)}{cause}: {shorten(line.strip())}")
            if line.lstrip().startswith("["):
                failure.add_note("JSON Lines has one object a line; for one array of objects, give --from json")
            elif line.strip() == "{":
                failure.add_note("JSON Lines has one object a line; `jq -c .` makes that from indented JSON")
            return failure
        return FileError(f"{self._table.label}: the nesting is too deep")

    def _refuse_other_spellings(self, name: str) -> None:
        for key in self._spellings.get(folded(name), ()):
            if key != name:
                for row, record in enumerate(self._objects(_AS_TEXT)):
                    if key in record and name not in record:
                        raise FileError(f"{self.place(row)}: the key {shorten(key)} is {shorten(name)} on other lines")

    @functools.cached_property
    def _spellings(self) -> dict[str, list[str]]:
        return by_folded_name(self.keys)


class _Survey:
    """What the values of an undeclared key look like."""

    def __init__(self, name: str, is_kept: bool = False) -> None:
        self._name, self._is_kept = name, is_kept
        self._classes: set[type] = set()
        self._least = self._greatest = 0
        self._first_of: dict[type, FileError | None] = {}
        """The error for the first text and for the first bool, should the key have other values too."""

    def add(self, records: _Records) -> None:
        values, classes = records.values(self._name, is_kept=self._is_kept)
        if int in classes:
            integers = list(filter(int.__instancecheck__, values))
            self._least, self._greatest = min(self._least, min(integers)), max(self._greatest, max(integers))
        for class_ in classes & {str, bool} - self._classes:
            reason = f"unlike other lines; give --null, or a type as in --type {self._name}=str"
            self._first_of[class_] = records.first_error(self._name, values, [class_], reason)
        self._classes |= classes

    @property
    def has_values(self) -> bool:
        return bool(self._classes)

    @property
    def _mixed(self) -> FileError | None:
        return self._first_of.get(str, self._first_of.get(bool)) if len(self._classes) > 1 else None

    def type(self) -> Type:
        if self._classes & {list, dict}:
            return JSON
        if self._mixed:
            raise self._mixed
        if self._classes == {int}:
            # Integers that no type holds fail when they are read, with their line.
            return narrowest_holding(self._least, self._greatest, (I64, U64, I128, U128)) or I128
        return BOOL if bool in self._classes else STR if str in self._classes else F64

    def exact_type(self) -> Type:
        """A type that changes no value."""
        is_large = max(-self._least, self._greatest) > _EXACT_IN_F64
        if self._mixed or (is_large and (float in self._classes or self.type().bits > 64)):
            return JSON
        return self.type()


def _objects(values: list[Any]) -> Array:
    return np.fromiter(values, object, len(values))
