"""Kernels for regular expressions."""
