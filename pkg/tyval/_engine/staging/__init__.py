"""Cutting a program into stages, so that it can run on data that comes in chunks."""
