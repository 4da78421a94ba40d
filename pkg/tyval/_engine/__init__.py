"""From IR to results: lowering, native code, host operations, the specializer and the executable."""
