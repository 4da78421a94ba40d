"""Python's values and other libraries' columns, in and out."""
