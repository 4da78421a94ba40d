"""Kernels for JSON."""
