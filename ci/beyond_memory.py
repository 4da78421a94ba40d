"""Standardises a column of 1 GB and one of 4 GB, with `tyval run` and on two Dask workers.

It checks the bits against the run in memory, each process's peak, and the growth of the time. It needs Linux, and 12 GB
in the temporary folder.
"""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np

import tyval as tv

SOURCE = "(x - mean(x)) / std(x)"
GIGABYTES = 1, 4
CHUNK, HEADER = 2_500_000, 128
MOST_MEGABYTES, MOST_SLOWING = 500, 2.0


def peak() -> float:
    """This process's, in MB."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6


def read(path: str, block_id: tuple[int]) -> Any:
    return np.fromfile(path, np.float64, CHUNK, offset=HEADER + 8 * CHUNK * block_id[0])


def checksum(block: Any) -> Any:
    return np.array([zlib.crc32(block)])


def write_data(path: str, chunks: int) -> list[int]:
    """Gives the checksum of each chunk of the right result."""
    chance = np.random.default_rng(chunks)
    with open(path, "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (chunks * CHUNK,)})
        assert file.tell() == HEADER
        for _ in range(chunks):
            file.write(chance.random(CHUNK).data)
    figures = tv.evaluate("output m := mean(x); output s := std(x)", {"x": np.load(path, mmap_mode="r")})
    return [zlib.crc32((read(path, (at,)) - figures["m"]) / figures["s"]) for at in range(chunks)]


def with_the_command(path: str, chunks: int) -> tuple[float, float, list[int]]:
    from tyval._tools.cli import main

    start, output = time.perf_counter(), f"{path}.out.npy"
    assert not main(["run", SOURCE, path, "-o", output])
    seconds, megabytes = time.perf_counter() - start, peak()
    checksums = [zlib.crc32(read(output, (at,))) for at in range(chunks)]
    Path(output).unlink()
    return seconds, megabytes, checksums


def with_dask(path: str, chunks: int) -> tuple[float, float, list[int]]:
    import dask.array as da
    from distributed import Client, LocalCluster

    import tyval.dask

    places = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(Path(path).parent)}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=0, **places) as cluster,
        Client(cluster) as client,
    ):
        start = time.perf_counter()
        x = da.map_blocks(read, path, chunks=((CHUNK,) * chunks,), meta=np.empty(0))
        made = tyval.dask.evaluate(SOURCE, {"x": x}).map_blocks(checksum, chunks=(1,), meta=np.empty(0, int)).compute()
        return time.perf_counter() - start, max(peak(), *client.run(peak).values()), made.tolist()


def main() -> None:
    times: dict[str, list[float]] = {way.__name__: [] for way in (with_the_command, with_dask)}
    for gigabytes in GIGABYTES:
        with tempfile.TemporaryDirectory() as folder:
            path, chunks = f"{folder}/x.npy", gigabytes * 10**9 // (8 * CHUNK)
            expected = write_data(path, chunks)
            for way, taken in times.items():
                # A process of its own, whose peak is that of this work alone.
                output = subprocess.check_output([sys.executable, __file__, way, path, str(chunks)], text=True)
                seconds, megabytes, *checksums = map(float, output.split())
                print(f"{way.replace('_', ' ')}, {gigabytes} GB: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
                assert checksums == expected, "the bits differ"
                assert megabytes < MOST_MEGABYTES
                taken.append(seconds / gigabytes)
    assert all(last < MOST_SLOWING * first for first, last in times.values())


if __name__ == "__main__":
    if sys.argv[1:]:
        *figures, made = globals()[sys.argv[1]](sys.argv[2], int(sys.argv[3]))
        print(*figures, *made)
    else:
        main()
