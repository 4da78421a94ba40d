"""The compiled splitter of delimited text, against Python's csv module."""

import csv
import io
import itertools
import random
import re

import numpy as np
import pytest

from tyval._core.columns.delimited import Split, count_lines, tally_plain

PIECES = ["a", "1", ".", ",", ";", '"', '""', "\n", "\r\n", "\r", " ", "\xa0", "é", "\u3000", "x" * 40]


def cells_of(split, width):
    offsets, data, _, _ = split.cells(split.bounds, 0, width)
    cells = [bytes(data[start:end]).decode() for start, end in itertools.pairwise(offsets)]
    return [cells[row :: len(split.bounds)] for row in range(len(split.bounds))]


@pytest.mark.parametrize("delimiter", ",;")
def test_what_the_csv_module_writes_is_read(delimiter):
    draw = random.Random(1)
    for _ in range(300):
        width = draw.randint(1, 5)
        rows = [["".join(draw.choices(PIECES, k=draw.randint(0, 3))) for _ in range(width)] for _ in range(20)]
        rows = [row for row in rows if "".join(row).strip()]
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
        data = text.getvalue().removesuffix(draw.choice(["", "\r\n"])).encode()
        split = Split(data, ord(delimiter), True, width)
        assert (split.misfit, cells_of(split, width)) == (-1, rows)


@pytest.mark.parametrize("has_quoting", [True, False])
def test_any_text_splits_as_the_csv_module_splits_it(has_quoting):
    draw = random.Random(2)
    for _ in range(3000):
        text = "".join(draw.choices(PIECES, k=draw.randint(0, 12)))
        data, width = text.encode(), draw.randint(1, 2)
        split = Split(data, ord(","), has_quoting, width)
        assert count_lines(data) == len(re.findall("\r\n|\r|\n", text))
        fitting = text if split.misfit < 0 else data[: split.misfit].decode()
        quoting = csv.QUOTE_MINIMAL if has_quoting else csv.QUOTE_NONE
        expected = [
            row for row in csv.reader(io.StringIO(fitting, newline=""), quoting=quoting) if "".join(row).strip()
        ]
        assert [row for row in cells_of(split, width) if "".join(row).strip()] == expected, text
        if split.has_open_quote:
            with pytest.raises(csv.Error):
                list(csv.reader(io.StringIO(text, newline=""), strict=True))


def test_marks_between_digits_are_noticed_at_any_place():
    for padding in range(140):
        for cell, marks in ("1.2", "."), ("1,2", ",."), ("1.234.567", ",."), ("1.2.3.4", "."), ("a,1", "."):
            split = Split(f"0.5\n{'x' * padding}{cell}\n{'y' * 70}".encode(), ord(";"), True, 1)
            assert "".join(filter(split.may_show, ",.")) == marks


def test_only_plain_cells_are_tallied():
    def tally(*cells):
        return tally_plain(np.cumsum([0, *map(len, cells)], dtype=np.int64), np.frombuffer(b"".join(cells), np.uint8))

    assert tally(b"0", b"-12", b"", b"1.5", b"2.", b"2024-01-02", b"N", b"Norwich", b"UA") == (2, 2, 4, True)
    for cell in b"007 1e5 +1 1,5 - .5 1.2.3 NaN -inf True false n/a #N/A NULL none ? 1234567890123456789".split():
        assert tally(b"1", cell) is None, cell
