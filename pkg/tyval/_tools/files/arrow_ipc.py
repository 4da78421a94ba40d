"""Arrow's IPC format in and out, in its file form, which is also Feather, and its stream form."""

from __future__ import annotations

import contextlib
import functools
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
from pyarrow import ipc, types

from tyval._tools.files.arrow_columns import without_views
from tyval._tools.files.arrow_reader import MOST_ROWS, ArrowFile, reading
from tyval._tools.files.arrow_writer import arrow_tables
from tyval._tools.files.streams import regular_file
from tyval._tools.files.table import batch_bytes
from tyval._tools.files.tensors import FileError, cut_short

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval._tools.files.table import Column, ReadOptions, TableFile, WriteOptions

_FILE_MAGIC = b"ARROW1"
_END_MARK_SIZES = 8, 4
"""The shorter is from before Arrow 0.15."""


@contextlib.contextmanager
def read(path: str, label: str, options: ReadOptions) -> Iterator[TableFile]:
    with regular_file(path) as regular, open(regular, "rb") as stream:
        with reading(label, "Arrow"):
            # Both forms go by the name `.arrow`, and the format itself says which a file has.
            found = _Ipc(label, regular, stream.read(len(_FILE_MAGIC)) == _FILE_MAGIC, options.keeps_arrow)
        yield found


class _Ipc(ArrowFile):
    def __init__(self, label: str, path: str, is_file_form: bool, keeps_arrow: bool) -> None:
        self._path, self._is_file_form = path, is_file_form
        self._open = ipc.open_file if is_file_form else ipc.open_stream
        self._fraction: float | None = None
        with pa.OSFile(path) as file:
            super().__init__(label, "Arrow", _plain(self._open(file).schema), keeps_arrow)

    def record_batches(self, names: Sequence[str]) -> Iterator[Any]:
        options = ipc.IpcReadOptions(included_fields=sorted(map(self.names.index, names)), use_threads=False)
        with pa.OSFile(self._path) as file:
            reader = self._open(file, options=options)
            for batch in self._of_file(reader) if self._is_file_form else self._of_stream(reader, file):
                batch.validate(full=True)
                rows = min(MOST_ROWS, max(1, batch_bytes(len(names)) * batch.num_rows // max(1, batch.nbytes)))
                parts = (batch.slice(start, rows) for start in range(0, batch.num_rows, rows))
                if (schema := _plain(batch.schema)) != batch.schema:
                    parts = (part.cast(schema) for part in parts)
                yield from (part.select(names) for part in parts)

    def fraction(self) -> float | None:
        return self._fraction

    def _of_file(self, reader: Any) -> Iterator[Any]:
        for number in range(reader.num_record_batches):
            self._fraction = number / reader.num_record_batches
            yield reader.get_batch(number)

    def _of_stream(self, reader: Any, file: Any) -> Iterator[Any]:
        end = file.tell()
        for batch in reader:
            end = file.tell()
            self._fraction = end / file.size()
            yield batch
        # Arrow takes a stream that stops between two batches for a whole one, and ignores what follows an end.
        if file.tell() - end not in _END_MARK_SIZES:
            raise cut_short(self.label, "the stream has no end mark")
        if file.tell() != file.size():
            raise FileError(f"{self.label}: more follows the end of the stream")


def _plain(schema: Any) -> Any:
    return pa.schema(field.with_type(without_views(field.type)) for field in schema)


def _write(is_file_form: bool, stream: BinaryIO, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    schema, tables = arrow_tables(batches)
    if is_file_form:
        # The file form has one dictionary for a column, and a kept column may bring another with each batch.
        schema = pa.schema(map(_decoded, schema))
    with (ipc.new_file if is_file_form else ipc.new_stream)(stream, schema) as writer:
        for table in tables:
            try:
                writer.write_table(table if table.schema == schema else table.cast(schema))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
                raise FileError(f"the columns do not fit Arrow's file form ({error}); give --to arrows") from None


def _decoded(field: Any) -> Any:
    is_encoded = types.is_dictionary(field.type) and not field.type.ordered
    return field.with_type(field.type.value_type) if is_encoded else field


write_file = functools.partial(_write, True)
write_stream = functools.partial(_write, False)
