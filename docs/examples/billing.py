"""One billing rule over JSON requests, run on each request and on a column of them, with the same result.

Prices are in nanodollars for a thousand units, so units times price can pass 64 bits although the charge fits.
"""

import json

import numpy as np

import tyval as tv

RULE = """
input request: json

units := request.usage.units as u64
price := request.plan.nanos_per_thousand as u64
percent_off := default_or(request.plan.percent_off as u8, 0)

gross := units as u128 * price // 1_000
net := gross * (100 - percent_off) // 100

output cents := ((net + 5_000_000) // 10_000_000) as u64
output line := "{request.customer}: {units} units, {cents} cents"
"""

REQUESTS = [
    '{"customer": "Ada", "usage": {"units": 1200}, "plan": {"nanos_per_thousand": 2500000000}}',
    '{"customer": "Bo", "usage": {"units": 90}, "plan": {"nanos_per_thousand": 40000000000, "percent_off": 15}}',
    # 2**53 + 1 units, which a float would round, and a product above 2**64.
    '{"customer": "Cy", "usage": {"units": 9007199254740993}, "plan": {"nanos_per_thousand": 7000000}}',
    '{"customer": "Di", "plan": {"nanos_per_thousand": 2500000000}}',
]
REFUSED = '{"customer": "Ed", "usage": {"units": 5}, "plan": {"nanos_per_thousand": 1, "percent_off": 120}}'


def main():
    rule = tv.compile(RULE)

    one_by_one = [rule(json.loads(text)) for text in REQUESTS]
    for bill in one_by_one:
        print(bill["line"] or "(no usage, so no bill)")

    columns = tv.to_python(rule(np.array(REQUESTS, np.dtypes.StringDType())))
    assert columns == {name: [bill[name] for bill in one_by_one] for name in rule.outputs}
    print(f"\nAs a column: {columns['cents']}")

    result = rule.run({"request": np.array([*REQUESTS, REFUSED])}, errors="none")
    print(f"\nA discount of 120% is an error, not a huge bill:\n{result.errors[0]}")


if __name__ == "__main__":
    main()
