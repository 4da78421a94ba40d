"""What was written against a release, or stored by one, keeps working."""

import copy
import io
import pickle

import public_interface
import pytest
from stored_objects import OBJECTS, observed
from stored_programs import KINDS, STORE

import tyval as tv
from tyval._api.program import _PICKLE_FORMAT


def assert_works(program, kind):
    _, arguments, wanted = KINDS[kind]
    assert tv.to_python(program(*arguments)) == wanted


def test_the_public_interface_is_the_snapshot():
    pytest.importorskip("onnx")
    stored, current = set(public_interface.SNAPSHOT.read_text("utf-8").splitlines()), set(public_interface.lines())
    assert stored - current == set(), "programs may rely on these; a change must accept all that they did"
    assert current - stored == set(), "if these are meant to be public for good, run `make docs`"


@pytest.mark.parametrize("path", sorted(STORE.glob("*/*.*")), ids=lambda path: f"{path.parent.name}/{path.name}")
def test_stored_programs_open(path):
    assert_works(tv.load(path) if path.suffix == ".tv" else pickle.loads(path.read_bytes()), path.stem)


def test_each_kind_is_stored_in_the_current_format():
    assert {path.stem for path in STORE.glob(f"format-{_PICKLE_FORMAT}/*.pickle")} == set(KINDS)
    assert {path.stem for path in STORE.glob(f"format-{_PICKLE_FORMAT}/objects/*")} == set(OBJECTS)


def made(kind):
    if kind in ("audits", "evaluators", "by-name"):
        pytest.importorskip("onnx")
    return OBJECTS[kind]()


@pytest.mark.parametrize("path", sorted(STORE.glob("*/objects/*")), ids=lambda path: f"{path.parts[-3]}/{path.name}")
def test_stored_objects_open(path):
    wanted, stored = made(path.stem), pickle.loads(path.read_bytes())
    if isinstance(stored, dict):
        wanted = {name: wanted[name] for name in stored}
    assert observed(stored) == observed(wanted)


@pytest.mark.parametrize("kind", KINDS)
def test_programs_survive(kind):
    if kind == "onnx":
        pytest.importorskip("onnx")
    program = KINDS[kind][0]()
    remade = [pickle.loads(pickle.dumps(program)), copy.deepcopy(program)]
    if kind != "registered":
        remade.append(tv.compile(program.to_source(), payload=program.payload))
    for each in remade:
        assert repr((each.inputs, each.outputs)) == repr((program.inputs, program.outputs))
        assert_works(each, kind)


@pytest.mark.parametrize("kind", [*KINDS, *OBJECTS])
def test_new_pickles_name_only_public_paths(kind):
    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            assert not module.startswith("tyval") or module in public_interface.MODULES or "numexpr" in module
            assert "._" not in module or not module.startswith("tyval")
            return super().find_class(module, name)

    if kind == "onnx":
        pytest.importorskip("onnx")
    Reader(io.BytesIO(pickle.dumps(KINDS[kind][0]() if kind in KINDS else made(kind)))).load()


def test_a_newer_pickle_is_refused():
    restore, (format_, stored) = tv.compile("1").__reduce__()
    with pytest.raises(tv.UnsupportedError, match="newer"):
        restore(format_ + 1, stored)
