import pytest

import tyval as tv
import tyval.native

# `make test` runs the files whose names hold one of these again under each other CPU level.
CPU_LEVEL_TOPICS = ("maths", "cast_oracle", "integer", "random_expr", "reduction")


def pytest_addoption(parser):
    parser.addoption("--native", action="store_true", help='make engine="auto" compile every plan at once')


def pytest_configure(config):
    if config.getoption("--native"):
        tyval.native.require_llvm()
        tyval.native.PATIENCE = 0


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if any(topic in item.path.stem for topic in CPU_LEVEL_TOPICS):
            item.add_marker(pytest.mark.cpu_level)


@pytest.fixture(autouse=True)
def restore_thread_count():
    before = tv.get_num_threads()
    yield
    if tv.get_num_threads() != before:
        tv.set_num_threads(before)
