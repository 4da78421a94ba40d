"""The tables behind `x in collection`."""
