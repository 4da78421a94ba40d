"""Loading and storing blocks of rows. Only other extensions use it."""
