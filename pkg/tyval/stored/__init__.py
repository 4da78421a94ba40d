"""Tensors in files, which are read one at a time or a run of rows at a time. Nothing is unpickled."""
