"""PyTorch's tensors through DLPack."""

import ml_dtypes
import numpy as np
import pytest
import torch

import tyval as tv


@pytest.mark.parametrize(
    "name", ["bool", "u16", "i64", "c64", "f16", "f32", "bf16", "f8e4m3fn", "f8e5m2", "f8e4m3fnuz", "f8e8m0fnu"]
)
def test_there_and_back_with_torch(name):
    array = np.array([[1, 2, 4], [8, 4, 2]]).astype(tv.Type(name).dtype)
    tensor = tv.to_torch(array)
    assert tensor.data_ptr() == array.ctypes.data and tensor.dtype == getattr(torch, array.dtype.name)
    assert tensor.tolist() == array.tolist()
    np.testing.assert_array_equal(tv.evaluate("x", {"x": tensor.T[::2]}), array.T[::2], strict=True)
    assert tv.to_torch(array[::-1]).tolist() == array[::-1].tolist()
    assert tv.to_torch(array[0, 0]).shape == ()


def test_torch_tensors_that_need_care():
    assert tv.cast(torch.tensor([1 + 2j]).conj().imag, "f32").tolist() == [-2]
    for tensor, words in [
        (torch.ones(2, requires_grad=True), "detach"),
        (torch.ones(2, device="meta"), "meta"),
        (torch.ones(2).to_sparse(), "does not share"),
        (torch.ones(2, dtype=torch.uint8).view(torch.float4_e2m1fn_x2), "unpack"),
    ]:
        with pytest.raises(tv.UnsupportedError, match=words):
            tv.evaluate("x + 1", {"x": tensor})
    with pytest.raises(tv.UnsupportedError, match="no dtype for i4"):
        tv.to_torch(np.ones(2, ml_dtypes.int4))
    with pytest.raises(tv.TypeMismatch, match="None"):
        tv.to_torch(np.ma.array([1.0], mask=[True]))
