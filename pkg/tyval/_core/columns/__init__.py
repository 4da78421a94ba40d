"""Columns of any layout, and the structs in which other libraries hand them over."""
