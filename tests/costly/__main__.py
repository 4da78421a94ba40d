"""Usage: python -m costly [--ways WAY,...] [--all] [WORD...]

Does everything with each costly program whose name has one of the words, and lists the dearest.
Fails if one ends in anything but a result or a tv.Error, or takes more than 256 MB or twice the promised second.
"""

import argparse
import functools
import sys

from costly.child import measure
from costly.runs import RUNS
from costly.texts import TEXTS
from costly.ways import WAYS, warm_up


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--ways", default=",".join(WAYS))
    parser.add_argument("--all", action="store_true", help="list every attempt")
    args = parser.parse_args()
    warm_up()
    programs = {name: text for name, text in (TEXTS | RUNS).items() if any(word in name for word in args.words)}
    costs = []
    for name, text in programs.items():
        for way in args.ways.split(","):
            costs.append(cost := measure(functools.partial(WAYS[way], text)))
            if args.all or cost.seconds > 0.9 or cost.megabytes > 200 or cost.outcome.startswith("!"):
                print(
                    f"{cost.seconds:5.2f} s {cost.megabytes:4.0f} MB  {way:18} {name[:64]:64} {cost.outcome}",
                    flush=True,
                )
    seconds = sorted(cost.seconds for cost in costs)
    escapes = sum(cost.outcome.startswith("!") or cost.seconds > 2 or cost.megabytes > 256 for cost in costs)
    print(
        f"{len(programs)} programs, {len(costs)} attempts, {escapes} escapes; {sum(each > 1 for each in seconds)} took "
        f"over a second; at most {seconds[-1]:.2f} s and {max(cost.megabytes for cost in costs):.0f} MB"
    )
    return bool(escapes)


if __name__ == "__main__":
    sys.exit(main())
