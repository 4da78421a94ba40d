"""Tensors through DLPack, from a producer written here."""

import ctypes
import gc
import struct
import sys

import ml_dtypes
import numpy as np
import pytest

import tyval as tv

new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)
NAMES = {None: b"dltensor", 1: b"dltensor_versioned", 2: b"dltensor_versioned"}


class Producer:
    """Offers an array's memory as any DLPack type. With no `version` it is older than `max_version`."""

    def __init__(self, array, code, bits, *, lanes=1, version=1, device=1, flags=0, strided=True):
        self.array, self.version, self.device, self.lent = array, version, device, 0
        self.shape, self.strides = np.array(array.shape, "i8"), np.array(array.strides, "i8") // array.itemsize
        self.deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(self.take_back)
        layout = self.shape.ctypes.data, self.strides.ctypes.data * strided, 8
        tensor = struct.pack("PiiiBBHPPQ", array.ctypes.data - 8, device, 0, array.ndim, code, bits, lanes, *layout)
        owner = struct.pack("PP", 0, ctypes.cast(self.deleter, ctypes.c_void_p).value)
        whole = struct.pack("II", version, 0) + owner + struct.pack("Q", flags) + tensor if version else tensor + owner
        self.managed = ctypes.create_string_buffer(whole)

    def take_back(self, managed):
        self.lent -= 1

    def __dlpack_device__(self):
        return self.device, 0

    def __dlpack__(self, **options):
        if options and not self.version:
            raise TypeError("unexpected keyword argument")
        self.lent += 1
        return new_capsule(ctypes.addressof(self.managed), NAMES[self.version], None)


@pytest.mark.parametrize("version", [None, 1])
@pytest.mark.parametrize(
    "name, code", [("i16", 0), ("u8", 1), ("f64", 2), ("bf16", 4), ("f8e4m3fn", 10), ("f8e5m2fnuz", 13)]
)
def test_types_and_layouts(name, code, version):
    type_ = tv.Type(name)
    whole = (np.arange(24) % 7).reshape(4, 6).astype(type_.dtype)
    for array in whole, whole.T, whole[::-1, 1::2], whole[:0], whole[1, 2, ...]:
        producer = Producer(array, code, type_.bits, version=version, strided=array is not whole)
        expected = array.astype("f8")
        np.testing.assert_array_equal(tv.cast(producer, "f64"), expected, strict=True)
        np.testing.assert_array_equal(tv.evaluate("x as f64", {"x": producer}), expected)
        np.testing.assert_array_equal(tv.compile("x + 1", {"x": "f64"})(producer), expected + 1)
        gc.collect(0)
        assert producer.lent == 0


def test_memory_is_borrowed_for_as_long_as_it_is_used():
    array = np.ones(4, ml_dtypes.float4_e2m1fn)
    producer = Producer(array, 17, 4, flags=4)
    held = tv.Scaled(producer, 2.0)
    assert np.shares_memory(held.codes, array) and producer.lent == 1 and held.decode().tolist() == [2] * 4
    del held
    assert producer.lent == 0


@pytest.mark.parametrize(
    "options, words",
    [
        ({"code": 2, "bits": 32, "device": 2}, "runs on the CPU"),
        ({"code": 2, "bits": 32, "version": 2}, "not 2.0"),
        ({"code": 17, "bits": 4, "lanes": 2}, "unpack"),
        ({"code": 3, "bits": 32}, "no tyval type"),
        ({"code": 2, "bits": 16, "lanes": 2}, "no tyval type"),
    ],
)
def test_refusals(options, words):
    producer = Producer(np.ones(2, "f4"), **options)
    with pytest.raises(tv.UnsupportedError, match=words):
        tv.cast(producer, "f16")
    gc.collect(0)
    # A capsule of an unknown version is left to its own destructor, which this producer lacks.
    assert producer.lent == (producer.version == 2)


def test_to_torch_without_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(ImportError, match="pip install torch"):
        tv.to_torch(np.ones(2))
