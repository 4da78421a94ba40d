"""Loops for the functions that look down a column."""
