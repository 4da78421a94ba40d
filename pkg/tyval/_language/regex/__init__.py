"""Regular expressions, from their text to the programs that the kernels run."""
