"""Temporary copies and replaced outputs, which each system treats in its own way."""

import gzip
import io
import os
import stat
import tempfile
from pathlib import Path

import numpy as np


def test_a_compressed_array_is_read_from_a_copy_that_is_then_removed(tyval, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(temporary))
    np.savez(stored := io.BytesIO(), x=np.arange(3))
    Path("d.npz.gz").write_bytes(gzip.compress(stored.getvalue()))
    tyval("run", "x * 2", "d.npz.gz", "-o", "out.npy")
    assert np.load("out.npy").tolist() == [0, 2, 4]
    assert not list(temporary.iterdir())


def test_an_output_replaces_a_file_and_keeps_its_mode(tyval):
    Path("out.csv").write_bytes(b"old")
    os.chmod("out.csv", 0o640)
    before = stat.S_IMODE(os.stat("out.csv").st_mode)
    tyval("run", "upper(s)", "d.csv", "-o", "out.csv", data="s\nété\n")
    assert Path("out.csv").read_bytes().decode() == "result\nÉTÉ\n"
    assert stat.S_IMODE(os.stat("out.csv").st_mode) == before
    assert sorted(os.listdir()) == ["d.csv", "out.csv"]
