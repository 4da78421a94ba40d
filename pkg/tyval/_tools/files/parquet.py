"""Parquet in and out."""

from __future__ import annotations

import contextlib
import os
from typing import TYPE_CHECKING, Any, BinaryIO

import pyarrow as pa
from pyarrow import parquet

from tyval._tools.files.arrow_reader import MOST_ROWS, ArrowFile, reading
from tyval._tools.files.arrow_writer import arrow_tables
from tyval._tools.files.streams import regular_file
from tyval._tools.files.table import batch_bytes
from tyval._tools.files.tensors import FileError

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from tyval._tools.files.table import Column, ReadOptions, TableFile, WriteOptions

_ROW_GROUP_BYTES = 2**24


@contextlib.contextmanager
def read(path: str, label: str, options: ReadOptions) -> Iterator[TableFile]:
    # Python words the refusal to open a file, and Arrow reads it without a copy.
    with regular_file(path) as regular, open(regular, "rb"), pa.OSFile(os.fsencode(regular)) as stream:
        with reading(label, "Parquet"):
            file = parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False, page_checksum_verification=True)
            found = _Parquet(label, file, options.keeps_arrow)
        yield found


class _Parquet(ArrowFile):
    def __init__(self, label: str, file: Any, keeps_arrow: bool) -> None:
        super().__init__(label, "Parquet", file.schema_arrow, keeps_arrow)
        self._file, self._rows_read = file, 0

    def record_batches(self, names: Sequence[str]) -> Iterator[Any]:
        metadata, count, tops = self._file.metadata, 0, {name.partition(".")[0] for name in names}
        paths = (metadata.schema.column(at).path for at in range(metadata.num_columns))
        leaves = [at for at, path in enumerate(paths) if path.partition(".")[0] in tops]
        # Given all the row groups at once, Arrow keeps what it has read of them.
        for number in range(metadata.num_row_groups):
            group = metadata.row_group(number)
            size = sum(group.column(at).total_uncompressed_size for at in leaves)
            rows = min(MOST_ROWS, max(1, batch_bytes(len(names)) * group.num_rows // max(1, size)))
            for batch in self._file.iter_batches(rows, [number], list(names), use_threads=False):
                batch.validate()
                for column in batch.columns:
                    # A decimal's digits are counted when it is used, in a fraction of the time.
                    column.validate(full=not pa.types.is_decimal(column.type))
                self._rows_read = count = count + batch.num_rows
                yield batch
        if count != metadata.num_rows:
            raise FileError(f"{self.label} is damaged: it lists {metadata.num_rows:,} rows, and has {count:,}")

    def fraction(self) -> float | None:
        return self._rows_read / self._file.metadata.num_rows if self._rows_read else None


def write(stream: BinaryIO, batches: Iterator[list[Column]], options: WriteOptions) -> None:
    schema, tables = arrow_tables(batches)
    held: list[Any] = []
    size = 0
    try:
        writer = parquet.ParquetWriter(stream, schema, write_page_checksum=True)
    except pa.ArrowNotImplementedError as error:
        raise FileError(f"Parquet cannot hold a kept column ({error}); write .arrow") from None
    with writer:
        for part in tables:
            held.append(part)
            if (size := size + part.nbytes) >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(held))
                held, size = [], 0
        if held:
            writer.write_table(pa.concat_tables(held))
