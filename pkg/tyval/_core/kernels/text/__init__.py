"""Kernels for text and bytes, and for numbers written as text."""
