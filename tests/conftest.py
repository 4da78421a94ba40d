import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tyval as tv
import tyval._engine.native

# `make test` runs the files whose names hold one of these again under each other CPU level.
CPU_LEVEL_TOPICS = ("maths", "cast_oracle", "integer", "random_expr", "reduction")


def pytest_addoption(parser):
    parser.addoption("--native", action="store_true", help='make engine="auto" compile every plan at once')
    parser.addoption("--without", default="", help="skip the tests that import one of these packages, by commas")


def pytest_configure(config):
    if config.getoption("--native"):
        tyval._engine.native.require_llvm()
        tyval._engine.native.PATIENCE = 0


def skip_if_lacking(config, error):
    """For the packages that a platform has no build of. Any other that is missing is an error."""
    for package in filter(None, config.getoption("--without").split(",")):
        # A child process or the command says so in its output, which a failed assertion shows.
        if re.search(rf"(No module named '?|needs ){package}\b", str(error)):
            pytest.skip(f"needs {package}", allow_module_level=True)


class FileOfTests(pytest.Module):
    def collect(self):
        try:
            return super().collect()
        except self.CollectError as error:
            skip_if_lacking(self.config, error.__cause__)
            raise


def pytest_pycollect_makemodule(module_path, parent):
    return FileOfTests.from_parent(parent, path=module_path)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except (ModuleNotFoundError, AssertionError) as error:
        skip_if_lacking(item.config, error)
        raise


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(topic in item.path.stem for topic in CPU_LEVEL_TOPICS):
            item.add_marker(pytest.mark.cpu_level)
        if item.get_closest_marker("posix") and os.name != "posix":
            item.add_marker(pytest.mark.skip(reason="needs POSIX"))


@pytest.fixture(autouse=True)
def restore_thread_count():
    before = tv.get_num_threads()
    yield
    if tv.get_num_threads() != before:
        tv.set_num_threads(before)


@pytest.fixture(name="tyval")
def command(capsys, tmp_path, monkeypatch):
    """Runs the command in an empty directory. It gives the output, or with `fails` the message."""
    from tyval._tools.cli import main

    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.chdir(tmp_path)

    def run(*arguments, data=None, fails=False):
        if data is not None:
            Path("d.csv").write_bytes(data if isinstance(data, bytes) else data.encode())
        status = main(arguments)
        printed = capsys.readouterr()
        assert status == int(fails), printed
        assert not (fails and printed.out)
        return printed.err if fails else printed.out

    return run


@pytest.fixture(params=[2**21, 16], ids=["one batch", "tiny batches"])
def batch_bytes(request, monkeypatch):
    monkeypatch.setattr("tyval._tools.files.table.BATCH_BYTES", request.param)


@pytest.fixture
def peak_memory():
    """The command's peak in bytes. Long work would load LLVM, whose fixed 70 MB would pass for growth."""
    script = (
        "import sys; sys.modules['llvmlite'] = None; from tyval._tools.cli import main; assert not main(sys.argv[1:])"
    )

    def measure(*arguments):
        command = [sys.executable, "-c", f"{script}; print(open('/proc/self/status').read())", *arguments]
        status = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return int(status.split("VmHWM:")[1].split()[0]) * 1024

    return measure
