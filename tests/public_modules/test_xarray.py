"""`tyval.xarray` against xarray's own arithmetic."""

import numpy as np
import pytest

import tyval as tv

xr = pytest.importorskip("xarray")
from tyval.xarray import evaluate  # noqa: E402

RANDOM = np.random.default_rng(0)
# All lengths are equal, so no mix-up of dimensions can show as an error.
DATA = xr.Dataset(
    {
        "t": (("lat", "lon"), RANDOM.integers(1, 9, (3, 3)) * 1.0),
        "u": (("lon", "time", "lat"), RANDOM.integers(1, 9, (3, 3, 3))),
        "w": ("lon", [1, 0, 2]),
        "s": 2.5,
    },
    {
        "lat": ("lat", [10.0, 20.0, 30.0], {"units": "degrees"}),
        "time": np.array(["2024-01-31", "2024-02-29", "2025-03-01"], "M8[ns]"),
        "name": ("lon", ["a", "b", "c"]),
        "run": 7,
    },
)
ROW_WISE = [
    ("t * lat", lambda d: d.t * d.lat),
    ("w + t * u - s", lambda d: d.w + d.t * d.u - d.s),
    ("t + lon", lambda d: d.t + d.lon),
    ("t if name == 'b' else time.month", lambda d: xr.where(d["name"] == "b", d.t, d.time.dt.month)),
    ("u if u > 4 else None", lambda d: d.u.where(d.u > 4)),
]


def assert_same(got, wanted):
    assert set(got.dims) == set(wanted.dims)
    xr.testing.assert_allclose(got.transpose(*wanted.dims), wanted)


@pytest.mark.parametrize(
    "text, own",
    [
        *ROW_WISE,
        ("t * lat - mean(t, dim='lat')", lambda d: d.t * d.lat - d.t.mean("lat")),
        ("t - t.mean(dim = 'lon')", lambda d: d.t - d.t.mean("lon")),
        (
            "sum(u, dim=('lat', 'time')) / np.std(t, dim=['lat'], ddof=1)",
            lambda d: d.u.sum(["lat", "time"]) / d.t.std("lat", ddof=1),
        ),
        ("max(sum(u * t, dim='lon'), dim='time')", lambda d: (d.u * d.t).sum("lon").max("time")),
        ("argmax(t, dim='lon')", lambda d: d.t.argmax("lon")),
        ("t + cumsum(u, dim='time')", lambda d: d.t + d.u.cumsum("time")),
        ("t - shift(t, dim='lon')", lambda d: d.t - d.t.shift(lon=1)),
        ("median(u, dim='time')", lambda d: d.u.median("time")),
        ("rolling_mean(u, 2, dim='time')", lambda d: d.u.rolling(time=2).mean()),
        ("count(t, dim='lat') + nanstd(t, dim='lon')", lambda d: d.t.count("lat") + d.t.std("lon")),
        ("t - median(t)", lambda d: d.t - d.t.median()),
        ("interp(t, [0.0, 10.0], [0.0, 1.0])", lambda d: d.t / 10),
        ("t / size(t, dim='lat')", lambda d: d.t / 3),
        ("sum(t)", lambda d: d.t.sum()),
        ("s * 2", lambda d: d.s * 2),
        ("mean(w, dim='lon')", lambda d: d.w.mean("lon")),
        ("cumsum(w)", lambda d: d.w.cumsum("lon")),
        ("t - mean(t)", lambda d: d.t - d.t.mean()),
        ("[5, 6, 7][w] * t", lambda d: (d.w + 5) * d.t),
        ("u in (1, 2, 3)", lambda d: d.u.isin([1, 2, 3])),
        ("input w: i32; input t: f64; w * t", lambda d: d.w * d.t),
    ],
)
def test_xarray_gives_the_same(text, own):
    assert_same(evaluate(text, DATA), own(DATA))


@pytest.mark.parametrize("text, own", ROW_WISE)
def test_lazy_inputs_give_lazy_outputs(text, own):
    pytest.importorskip("dask")
    lazy = evaluate(text, DATA.chunk(lat=2, lon=1))
    assert lazy.chunks
    assert_same(lazy.compute(scheduler="sync"), own(DATA))


def test_outputs_inputs_and_options():
    both = evaluate("output a := t * k; output b := sum(t, dim='lon')", DATA, {"k": 2})
    xr.testing.assert_equal(both, xr.Dataset({"a": DATA.t * 2, "b": DATA.t.sum("lon")}))
    assert both.lat.attrs == {"units": "degrees"}
    assert (evaluate("output a := t", DATA).name, evaluate("t", DATA).name) == ("a", None)
    assert evaluate("t * u", DATA).dims == (DATA.t * DATA.u).dims
    for inputs in DATA.t, {"t": DATA.t}:
        assert_same(evaluate("t * lat * v", inputs, {"v": DATA.w}), DATA.t * DATA.lat * DATA.w)
    assert_same(evaluate("4 // w", DATA, errors="none"), 4 // DATA.w.where(DATA.w != 0))
    holes = DATA.t.where(DATA.t > 3)
    assert_same(evaluate("mean(t, dim='lat')", holes, nan="none"), holes.mean("lat"))
    assert_same(evaluate("name[:1] in m", DATA, {"m": ["a", "bb"]}, rows=True), DATA["name"] == "a")
    assert evaluate("max(t as f32)", DATA).dtype == np.float32
    stacked = DATA.t.stack(cell=("lat", "lon"))
    xr.testing.assert_equal(evaluate("t * lat", stacked), stacked * stacked.lat)


def test_coordinates_must_agree():
    t = DATA.t
    for other, message in [
        (t.assign_coords(lat=[10.0, 30.0, 20.0]), "differ in their coordinate 'lat'"),
        (t.assign_coords(name=("lon", ["x", "y", "z"])), "differ in their coordinate 'name'"),
        (t[:, :1], "'lon' is 3 long in 'a' and 1 in 'b'"),
    ]:
        with pytest.raises(tv.ShapeError, match=message):
            evaluate("a + b", {"a": t, "b": other})
    for a, b in (t[0], t[1]), (t[0], t), (t, t[0]):
        assert_same(evaluate("a - b", {"a": a, "b": b}), a - b)


@pytest.mark.parametrize(
    "text, blamed",
    [
        ("t - mean(t, axis=1)", "mean(t, axis=1)"),
        ("mean(t, dim='lat') + transpose(t)", "transpose(t)"),
        ("w[::-1] + w", "w[::-1]"),
        ("softmax(t)", "softmax(t)"),
        ("t * plain", "plain"),
        ("t + sum(w, dim='lat')", "sum(w, dim='lat')"),
        ("mean(t, dim='lta')", "'lta'"),
        ("mean(t, dim=0)", "0"),
        ("mean(t, dim='lat') + nothing", "nothing"),
        ("mean(t, dim='lat') + 1 // w", "1 // w"),
    ],
)
def test_what_loses_its_labels_is_refused_in_place(text, blamed):
    with pytest.raises(tv.Error) as caught:
        evaluate(text, DATA, {"plain": np.ones(3)})
    *_, line, caret = str(caught.value).splitlines()
    assert line.strip() == text
    assert blamed in line[caret.index("^") : len(caret)]


def test_none_never_rounds_an_integer():
    with pytest.raises(tv.ConversionError, match="default_or"):
        evaluate("w + 2**60 if w > 0 else None", DATA)


def test_categories_and_zones_keep_their_meaning():
    pd = pytest.importorskip("pandas")
    data = xr.Dataset(
        {
            "level": ("i", pd.Categorical(["low", "high"], ["low", "high"], ordered=True)),
            "kind": ("i", pd.Categorical(["a", "b"])),
            "moment": ("i", pd.date_range("2024", periods=2, freq="h", tz="Europe/Berlin")),
            "t": ("j", [1, 2]),
        }
    )
    assert evaluate("level > 'low'", data).values.tolist() == [False, True]
    assert evaluate("t if level > 'low' else 0", data).values.tolist() == [[0, 1], [0, 2]]
    assert evaluate("t if kind == 'b' else 0", data).values.tolist() == [[0, 1], [0, 2]]
    assert evaluate("moment.hour + t", data).values.tolist() == [[1, 2], [2, 3]]
    pytest.importorskip("dask")
    lazy = data.assign(t=data.t.chunk(1))
    assert evaluate("t if level > 'low' else 0", lazy).values.tolist() == [[0, 1], [0, 2]]
    assert evaluate("moment.hour + t", lazy).values.tolist() == [[1, 2], [2, 3]]


def test_lazy_rows():
    pytest.importorskip("dask")
    lazy = evaluate("t * k if name[:1] in m else 0", DATA.chunk(lat=1), {"k": 2, "m": ["a", "bb", "x"]}, rows=True)
    assert_same(lazy.compute(scheduler="sync"), xr.where(DATA["name"] == "a", DATA.t * 2, 0))


@pytest.mark.parametrize("text", ["unique(u)", "u[u > 0] + u", "top_k(u, 2)", "bincount(u - 4)", "quantile(u, [0, 1])"])
def test_a_result_that_is_as_long_by_chance_gets_no_coordinates(text):
    line = xr.Dataset({"u": ("a", [5, 4])}, {"a": [10, 20]})
    with pytest.raises(tv.ShapeError, match="coordinates of 'a' do not fit"):
        evaluate(text, line)
    assert evaluate(f"u + 0 * max({text})", line).sel(a=20) == 4


def test_an_axis_without_coordinates_can_be_reduced():
    grid = xr.Dataset({"t": (("a", "b"), [[1, 2], [5, 4], [3, 9]])}, {"b": [10, 20]})
    assert evaluate("sum(top_k(t, 2, dim='a'), dim='a')", grid).sel(b=20) == 13


@pytest.mark.parametrize("chunks", [{"time": 2}, {"lat": 3}, {"time": 2, "lon": 2}])
@pytest.mark.parametrize(
    "source",
    [
        "sum(t * w, dim='lat') / sum(w, dim='lat')", "mean(mean(t, dim='time'), dim='lat')", "t - mean(u, dim='lat')",
        "t / median(u, dim='lon')", "std(t, dim=('lat', 'lon'))", "shift(max(t, dim='time'), dim='lon')",
    ],
)  # fmt: skip
def test_lazy_reductions_by_dimension(source, chunks):
    grid = np.random.default_rng(0).random((6, 4, 5))
    whole = xr.Dataset({"t": (("time", "lat", "lon"), grid), "w": ("lat", [1.0, 2, 3, 4])}, {"lat": [5, 6, 7, 8]})
    in_memory = {"u": whole.t * 2}
    made = evaluate(source, {**whole.chunk(chunks), **in_memory})
    assert made.chunks is not None
    xr.testing.assert_identical(made.compute(scheduler="synchronous"), evaluate(source, {**whole, **in_memory}))
