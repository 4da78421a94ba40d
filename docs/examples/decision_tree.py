"""A walk over a decision tree's arrays, specialised on one tree: what is left is nested conditionals."""

import numpy as np

import tyval as tv

WALK = """
# The tree, in the layout that scikit-learn uses. A leaf's feature is negative.
input feature: i64[N]
input threshold: f64[N]
input children: i64[N, 2]
input label: str[N]

input length: f64
input width: f64

fn walk[N](feature: i64[N], threshold: f64[N], children: i64[N, 2], label: str[N], static node: i64,
           length: f64, width: f64) -> str = {
    value := length if feature[node] == 0 else width
    (label[node] if feature[node] < 0
     else walk(feature, threshold, children, label, children[node, 0], length, width) if value <= threshold[node]
     else walk(feature, threshold, children, label, children[node, 1], length, width))
}

walk(feature, threshold, children, label, 0, length, width)
"""

TREE = {
    "feature": [0, -1, 1, 0, -1, -1, -1],
    "threshold": [2.5, 0, 1.75, 5.0, 0, 0, 0],
    "children": [[1, 2], [0, 0], [3, 6], [4, 5], [0, 0], [0, 0], [0, 0]],
    "label": ["", "small", "", "", "medium", "long", "wide"],
}


def main():
    walk = tv.compile(WALK)
    classify = walk.specialize(TREE).program
    source = classify.to_source()
    print(source)
    assert "fn " not in source and "[" not in source

    petals = {"length": np.array([1.4, 4.5, 5.6, 5.1]), "width": np.array([0.2, 1.5, 1.4, 2.3])}
    print(classify(**petals))
    assert classify(**petals).tolist() == walk(**TREE, **petals).tolist() == ["small", "medium", "long", "wide"]


if __name__ == "__main__":
    main()
