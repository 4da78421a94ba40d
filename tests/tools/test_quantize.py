"""Written checkpoints, read back by plain NumPy from what their config says."""

import json
import os
import warnings

import ml_dtypes
import numpy as np
import pytest
from safetensors import deserialize
from safetensors.numpy import save_file

import tyval as tv

DTYPES = {"F32": "<f4", "F16": "<f2", "BF16": ml_dtypes.bfloat16, "F8_E4M3": ml_dtypes.float8_e4m3fn, "BOOL": "?"}
DTYPES |= {"U8": "u1", "I8": "i1", "I32": "<i4", "I64": "<i8"}
FLOAT_CODES = {4: ml_dtypes.float4_e2m1fn, 6: ml_dtypes.float6_e2m3fn}


def noise(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape).astype("f4")


def tensors_in(folder):
    found = [item for path in folder.glob("*.safetensors") for item in deserialize(path.read_bytes())]
    return {name: np.frombuffer(t["data"], DTYPES[t["dtype"]]).reshape(t["shape"]) for name, t in found}


def config_of(folder):
    return json.loads((folder / "config.json").read_text())


def fields(packed, bits, count):
    """Each row is a stream of bits, the lowest first."""
    stream = np.unpackbits(np.ascontiguousarray(packed).view("u1"), axis=1, bitorder="little")[:, : count * bits]
    return stream.reshape(len(packed), count, bits) @ 2 ** np.arange(bits)


def read_back(folder):
    tensors = tensors_in(folder)
    for group in config_of(folder)["quantization_config"]["config_groups"].values():
        for module in group["targets"]:
            names = [name for name in tensors if name.startswith(f"{module}.weight")]
            parts = {name.removeprefix(f"{module}."): tensors.pop(name) for name in names}
            tensors[f"{module}.weight"] = matrix_of(parts, group["weights"])
    return tensors


def matrix_of(parts, arguments):
    bits, scales, points = arguments["num_bits"], parts["weight_scale"], parts.get("weight_zero_point", np.zeros(1))
    assert ("weight_zero_point" in parts) != arguments["symmetric"]
    if "weight" in parts:
        codes = parts["weight"]
    elif arguments["type"] == "int":
        codes = fields(parts["weight_packed"], bits, parts["weight_shape"][1]) - 2 ** (bits - 1)
    else:
        codes = fields(packed := parts["weight_packed"], bits, packed.shape[1] * 8 // bits)
        codes = codes.astype("u1").view(FLOAT_CODES[bits])
    if points.dtype == np.int32:
        points = fields(points.T, bits, len(codes)).T - 2 ** (bits - 1)
    scales = 2.0 ** (scales - 127.0) if scales.dtype == np.uint8 else scales.astype("f8")
    tile = {"tensor": codes.shape, "channel": (1, codes.shape[1]), "block": arguments["block_structure"]}
    tile = tile.get(arguments["strategy"], (1, arguments["group_size"]))
    rows, columns = np.indices(codes.shape) // np.reshape(tile, (2, 1, 1))
    scales = np.atleast_2d(scales) / parts.get("weight_global_scale", 1)
    return (codes.astype("f8") - np.broadcast_to(points, scales.shape)[rows, columns]) * scales[rows, columns]


@pytest.mark.parametrize("activations", [None, "mxfp8_e4m3"])
@pytest.mark.parametrize(
    "scheme",
    [
        *map(tv.Scheme, ["nvfp4", "mxfp4", "mxfp6_e2m3", "mxfp8_e4m3", "q8_0", "q4_0", "f8e4m3fn"]),
        tv.Scheme("f8e4m3fn", block=(16, 128)),
        tv.Scheme("i8", scale="channel", scale_type="bf16", rounding="stochastic", seed=1),
        tv.Scheme("u8", scale="channel", zero_point=True),
        tv.Scheme("u8", zero_point=True),
        tv.Scheme("u4", block=32, zero_point=True),
        tv.Scheme("i2", block=(8, 16), zero_point=True),
    ],
    ids=str,
)
def test_what_is_written_holds_the_values_of_the_scheme(scheme, activations, tmp_path):
    tensors = {"fc.weight": noise(37, 160), "c_fc.weight": noise(96, 131), "fc.bias": noise(37)}
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        tv.write_quantized(tensors, tmp_path, weights=scheme, activations=activations)
    read, is_turned = read_back(tmp_path), str(scheme).startswith(("nv", "mx"))
    assert ["transposed" in str(warning.message) for warning in caught] == [True] * is_turned
    assert read.keys() == tensors.keys() and (read["fc.bias"] == tensors["fc.bias"]).all()
    # Only the reciprocal of NVFP4's second level is inexact.
    close = {"rtol": 2.0**-24 * scheme.two_level, "atol": 0, "strict": True}
    np.testing.assert_allclose(read["fc.weight"], tv.cast_scaled(tensors["fc.weight"], scheme).decode("f64"), **close)
    down = tv.cast_scaled(tensors["c_fc.weight"].T, scheme).decode("f64")
    np.testing.assert_allclose(read["c_fc.weight"], down if is_turned else down.T, **close)


@pytest.fixture
def model(tmp_path):
    """A folder as the Hugging Face cache keeps it, whose files are links."""
    tensors = {"wte.weight": noise(9, 32), "a.weight": noise(32, 64), "b.weight": noise(16, 32), "a.bias": noise(32)}
    tensors |= {"attn.bias": np.tri(5, dtype="f4")[None, None], "step": np.array(7), "flags": np.ones(3, "?")}
    (tmp_path / "blobs").mkdir(), (folder := tmp_path / "model").mkdir()
    save_file(tensors, tmp_path / "blobs/0")
    (tmp_path / "blobs/1").write_text('{"model_type": "m", "name": "\\u00e9"}')
    (tmp_path / "blobs/2").write_text("a b")
    for number, name in enumerate(["model.safetensors", "config.json", "merges.txt"]):
        (folder / name).symlink_to(f"../blobs/{number}")
    (folder / "pytorch_model.bin").write_bytes(b"the same weights")
    return folder


@pytest.mark.parametrize("name", ["", "model.safetensors"])
def test_a_folder_keeps_its_config_its_tokenizer_and_its_other_tensors(name, model, tmp_path):
    overrides = {"wte": None, "b": {"weights": "i8", "activations": tv.Scheme("i8", scale="channel")}}
    tv.write_quantized(model / name, out := tmp_path / "out", weights="mxfp4", overrides=overrides)
    assert sorted(os.listdir(out)) == ["config.json", "merges.txt", "model.safetensors"]
    assert (out / "merges.txt").read_text() == "a b" and not (out / "merges.txt").is_symlink()
    config = config_of(out)
    stated = config.pop("quantization_config")
    assert config == config_of(model)
    assert (stated["format"], stated["ignore"]) == ("mixed-precision", ["wte", "lm_head"])
    groups = {group["targets"][0]: group for group in stated["config_groups"].values()}
    assert (groups["a"]["format"], groups["a"]["input_activations"]) == ("mxfp4-pack-quantized", None)
    assert groups["b"]["input_activations"].items() >= {"strategy": "token", "dynamic": True, "num_bits": 8}.items()
    before, after = tensors_in(model), tensors_in(out)
    for kept in "wte.weight", "a.bias", "attn.bias", "step", "flags":
        np.testing.assert_array_equal(after[kept], before[kept], strict=True)
    with pytest.raises(tv.Error, match="quantised already"):
        tv.write_quantized(out, tmp_path / "again", weights="i8")


def test_an_embedding_is_rounded_with_a_warning_and_has_no_activations(model, tmp_path):
    with pytest.warns(UserWarning, match="wte.weight.*dequantize=True") as caught:
        tv.write_quantized(model, out := tmp_path / "out", weights="f8e4m3fn", activations="f8e4m3fn")
    assert caught[0].filename == __file__
    read = read_back(out)
    assert {name: read[name].tolist() for name in read if "input" in name} == {
        "a.input_scale": [1],
        "b.input_scale": [1],
    }
    assert (read["wte.weight"] == noise(9, 32).astype(ml_dtypes.float8_e4m3fn).astype("f8")).all()


def test_shards_have_an_index_and_aligned_tensors(model, tmp_path):
    tv.write_quantized(model, out := tmp_path / "out", weights="q4_0", exclude="wte", shard_bytes=1200)
    index, places, sizes = json.loads((out / "model.safetensors.index.json").read_text()), {}, []
    for path in out.glob("model-0000?-of-0000?.safetensors"):
        length = int.from_bytes((data := path.read_bytes())[:8], "little")
        header = json.loads(data[8 : 8 + length])
        assert header.pop("__metadata__") == {"format": "pt"}
        for name, entry in header.items():
            assert (8 + length + entry["data_offsets"][0]) % np.dtype(DTYPES[entry["dtype"]]).itemsize == 0
            places[name] = path.name
        sizes.append(len(data) - 8 - length)
    assert index == {"metadata": {"total_size": sum(sizes)}, "weight_map": places}
    assert len(sizes) > 2 and max(sizes) <= 1200
    tv.write_quantized(model, whole := tmp_path / "whole", weights="q4_0", exclude="wte")
    np.testing.assert_equal(tensors_in(out), tensors_in(whole))


def test_a_nested_mapping_is_flattened_and_equals_the_audit(tmp_path):
    source = {"net": {"layers": [{"weight": noise(8, 64)}], "c_fc": {"weight": noise(32, 48)}}}
    tv.write_quantized(source, tmp_path, weights="q4_0")
    read, report = read_back(tmp_path), tv.audit(source, weights="q4_0")
    assert read.keys() == {"net.layers.0.weight", "net.c_fc.weight"}
    for row in report.rows:
        assert row.max_error == pytest.approx(abs(read[row.name] - noise(*row.shape)).max())


def test_a_wide_type_is_only_cast_whatever_the_layout_in_memory(tmp_path):
    filter_, odd = noise(4, 3, 3, 3), np.asfortranarray(noise(5, 7).astype(">f4"))
    np.savez(tmp_path / "w.npz", **{"conv.weight": filter_, "odd.weight": odd, "kept.weight": odd})
    tv.write_quantized(tmp_path / "w.npz", out := tmp_path / "out", weights="bf16", exclude="kept")
    expected = {"conv.weight": filter_.astype("bfloat16"), "odd.weight": odd.astype("f4").astype("bfloat16")}
    np.testing.assert_equal(tensors_in(out), expected | {"kept.weight": odd})
    assert config_of(out) == {}


@pytest.mark.parametrize(
    "extra, options, error, words",
    [
        ({}, {"weights": "mxfp8_e5m2"}, tv.UnsupportedError, "cannot hold mxfp8_e5m2; it holds nvfp4"),
        ({}, {"weights": "f4e2m1fn", "block": 32}, tv.UnsupportedError, "cannot hold f4e2m1fn"),
        ({}, {"weights": "i16"}, tv.UnsupportedError, "cannot hold i16"),
        ({}, {"weights": "u4", "block": 32}, tv.UnsupportedError, "without a zero point"),
        ({}, {"weights": "i4", "block": 32, "scale_rule": "ceil"}, tv.UnsupportedError, "cannot hold i4"),
        ({}, {"weights": "i4", "block": 48}, tv.UnsupportedError, "'a.weight'.*48 does not divide 64"),
        ({}, {"weights": "nvfp4", "activations": "nvfp4"}, tv.UnsupportedError, "calibration"),
        ({}, {"weights": "bf16", "activations": "i8"}, tv.UnsupportedError, "only beside"),
        (
            {},
            {"weights": "i8", "activations": "i8", "overrides": {"a": {"weights": None}}},
            tv.UnsupportedError,
            "only beside",
        ),
        ({}, {"weights": "i8", "inputs": {}}, tv.TypeMismatch, "for an ONNX model"),
        ({}, {"weights": "i8", "overrides": {"nothing": None}}, tv.UnknownName, "nothing"),
        ({}, {"weights": "i8", "shard_bytes": 0}, tv.TypeMismatch, "at least one byte"),
        ({}, {}, tv.TypeMismatch, "nothing to round"),
        ({"conv.weight": noise(4, 32, 3, 3)}, {"weights": "i8"}, tv.UnsupportedError, "'conv.weight'.*matrices"),
        ({"x.in_proj_weight": noise(4, 32)}, {"weights": "i8"}, tv.UnsupportedError, "end in '.weight'"),
        ({"a.weight_scale": noise(4)}, {"weights": "i8"}, tv.Error, "two things named 'a.weight_scale'"),
        ({"z": np.zeros(2, ml_dtypes.int4)}, {"weights": "i8"}, tv.Error, "cannot hold the tensor 'z'"),
        ({"z.weight": np.full((2, 2), np.nan, "f4")}, {"weights": "i8"}, tv.ConversionError, "'z.weight'.*NaN"),
        ({"z.weight": np.full((2, 2), 1e6, "f4")}, {"weights": "f16"}, tv.EvalError, "'z.weight'"),
    ],
)
def test_a_refusal_leaves_nothing(extra, options, error, words, tmp_path):
    with pytest.raises(error, match=words):
        tv.write_quantized({"a.weight": noise(4, 64), "b.weight": noise(4, 96), **extra}, tmp_path / "out", **options)
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    "source, target, words",
    [
        ("model", "model", "would replace the source"),
        ("model", "link", "would replace the source"),
        ("link", "model/../model/", "would replace the source"),
        ("model", "model/out", "would be written into"),
        ("model", "link/out", "would be written into"),
        ("model", ".", "would replace the source"),
        ("model/model.safetensors", "blobs", "would replace the source"),
        ("model/model.safetensors", "blobs/0", "would replace the source"),
        ("model/model.safetensors", "model", "exists already"),
        ("model", "blobs", "exists already"),
        ("model", "blobs/1", "exists already"),
        ("model", "no/such", "no folder"),
        ("model", "out.safetensors", "as a folder"),
    ],
)
def test_nothing_that_exists_is_replaced(source, target, words, model, tmp_path):
    def everything():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    (tmp_path / "link").symlink_to("model")
    before = everything()
    with pytest.raises(tv.Error, match=words):
        tv.write_quantized(tmp_path / source, f"{tmp_path}/{target}", weights="i8")
    assert everything() == before


def test_an_interruption_leaves_an_empty_target_empty(model, tmp_path):
    def interrupt(name, fraction):
        assert os.listdir(out) == []
        if fraction > 0.5:
            raise KeyboardInterrupt

    (out := tmp_path / "out").mkdir()
    with pytest.raises(KeyboardInterrupt):
        tv.write_quantized(model, out, weights="i8", shard_bytes=1, progress=interrupt)
    assert sorted(os.listdir(tmp_path)) == ["blobs", "model", "out"] and os.listdir(out) == []


def test_the_command(tyval, model, tmp_path):
    printed = tyval("quantize", "model", "out", "-w", "u4,block=16,zero_point", "--override", "wte=none")
    assert printed == f"wrote {sum(path.stat().st_size for path in (tmp_path / 'out').iterdir()):,} bytes to out\n"
    expected = tv.cast_scaled(noise(32, 64), "u4", block=16, zero_point=True).decode("f64")
    assert (read_back(tmp_path / "out")["a.weight"] == expected).all()
    assert "exists already" in tyval("quantize", "model", "out", "-w", "i8", fails=True)
    assert "--weights once" in tyval("quantize", "model", "other", "-w", "i8", "-w", "q4_0", fails=True)


@pytest.mark.measures_process
def test_memory_does_not_grow_with_the_checkpoint(peak_memory, tmp_path):
    matrix, peaks = noise(1024, 2048), []
    for count in 2, 14:
        save_file({f"{n}.weight": matrix for n in range(count)}, source := tmp_path / f"{count}.safetensors")
        peaks.append(peak_memory("quantize", str(source), str(tmp_path / str(count)), "-w", "q8_0"))
    assert peaks[1] - peaks[0] < matrix.nbytes
