"""Kernels for vecs, and for the elements and products of tensors."""
