import pytest

import tyval as tv

# `make test` runs the files whose names hold one of these again under each other CPU level.
CPU_LEVEL_TOPICS = ("maths", "cast_oracle", "integer", "random_expr", "reduction")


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
