"""Great-circle distances from one airport to all the others, and the same formula timed on ten million rows.

The table of 3,376 US airports is from OurAirports (https://ourairports.com/data/), is in the public domain, and is
read from the copy that the `vega_datasets` package ships.
"""

import argparse
import time

import numexpr
import numpy as np
from vega_datasets import local_data

import tyval as tv

# The haversine formula, in kilometres. tyval and numexpr read the same text.
DISTANCE = (
    "2 * 6371.0088 * arcsin(sqrt("
    "sin((lat - lat0) * (rad / 2))**2 + cos(lat * rad) * cos(lat0 * rad) * sin((lon - lon0) * (rad / 2))**2))"
)
ROUNDS = 3


def with_numpy(inputs):
    lat, lon, lat0, lon0, rad = (inputs[name] for name in ("lat", "lon", "lat0", "lon0", "rad"))
    north, east = np.sin((lat - lat0) * (rad / 2)), np.sin((lon - lon0) * (rad / 2))
    return 2 * 6371.0088 * np.arcsin(np.sqrt(north**2 + np.cos(lat * rad) * np.cos(lat0 * rad) * east**2))


def show_nearest(airports, origin, inputs):
    km = tv.evaluate(DISTANCE, inputs)
    print(f"Nearest to {origin['name']} ({origin['iata']}), of {len(airports):,} airports:\n")
    for row in np.argsort(km)[1:6]:
        airport = airports.iloc[row]
        print(f"  {km[row]:6.1f} km  {airport['iata']:4}  {airport['name']}")
    print("\nData: OurAirports (public domain), through vega_datasets.")


def show_times(inputs, rows):
    inputs = {**inputs, "lat": np.resize(inputs["lat"], rows), "lon": np.resize(inputs["lon"], rows)}
    threads = tv.get_num_threads()
    numexpr.set_num_threads(min(threads, numexpr.MAX_THREADS))
    contenders = {
        "tyval": lambda: tv.evaluate(DISTANCE, inputs),
        "numexpr": lambda: numexpr.evaluate(DISTANCE, inputs),
        "NumPy": lambda: with_numpy(inputs),
    }
    expected = with_numpy(inputs)
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(ROUNDS):
        for name, run in contenders.items():
            start = time.perf_counter()
            result = run()
            best[name] = min(best[name], time.perf_counter() - start)
            np.testing.assert_allclose(result[: 10**5], expected[: 10**5], rtol=1e-9)

    print(f"\nThe same formula on {rows:,} rows, best of {ROUNDS}. Threads: {threads}, and for NumPy 1.\n")
    for name, seconds in best.items():
        ratio = "" if name == "tyval" else f"  {seconds / best['tyval']:.1f} times tyval's"
        print(f"  {name:8} {seconds * 1e3:7.1f} ms{ratio}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("airport", nargs="?", default="SFO", type=str.upper, help="an airport's code (default: SFO)")
    parser.add_argument("--rows", type=int, default=10**7, help="how many rows to time")
    args = parser.parse_args()

    airports = local_data.airports()
    found = airports[airports["iata"] == args.airport]
    if found.empty:
        parser.error(f"no airport in the table has the code {args.airport}")
    origin = found.iloc[0]
    inputs = {
        "lat": airports["latitude"].to_numpy(),
        "lon": airports["longitude"].to_numpy(),
        "lat0": float(origin["latitude"]),
        "lon0": float(origin["longitude"]),
        "rad": np.pi / 180,
    }
    show_nearest(airports, origin, inputs)
    show_times(inputs, args.rows)


if __name__ == "__main__":
    main()
