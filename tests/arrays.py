"""Ways to hold test data that NumPy's own constructors do not give."""

import numpy as np


def objects(values):
    """One axis of objects, even where they are lists or tuples themselves."""
    return np.fromiter(values, object)


def unaligned(array):
    made = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    made[...] = array
    return made
