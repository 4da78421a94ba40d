"""Measuring one piece of work in a child process that cannot take the machine down."""

import os
import traceback
from pathlib import Path
from typing import NamedTuple

import tyval as tv

_CPU_SECONDS = 12
_ADDRESS_BYTES = 3 * 2**29


class Cost(NamedTuple):
    outcome: str
    """`result`, the class of a tv.Error and any field, or what went wrong after an exclamation mark."""
    seconds: float
    megabytes: float


def _status(field):
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def _outcome(work):
    try:
        work()
    except tv.Error as error:
        return f"{type(error).__name__} {getattr(error, 'field', '')}".strip() if str(error) else "! no message"
    except BaseException as error:
        return f"! {error!r:.100} in {traceback.extract_tb(error.__traceback__)[-1].name}"
    return "result"


def measure(work, cpu_seconds=_CPU_SECONDS, address_bytes=_ADDRESS_BYTES):
    """Processor time, and how far the resident size rose. The cap on addresses is well above what work may use."""
    import resource  # Windows lacks it

    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
            resource.setrlimit(resource.RLIMIT_AS, (_status("VmSize") + address_bytes,) * 2)
            before = _status("VmRSS")
            outcome = _outcome(work)
            os.write(writer, f"{_status('VmHWM') - before} {outcome}".encode())
        finally:
            os._exit(0)
    os.close(writer)
    with open(reader) as pipe:
        grown, _, outcome = pipe.read().partition(" ")
    _, status, usage = os.wait4(child, 0)
    seconds = usage.ru_utime + usage.ru_stime
    return Cost(outcome or f"! signal {os.WTERMSIG(status)}", seconds, int(grown or 0) / 1e6)
