"""Partial evaluation, IR to IR. `attempt.specialize` is the way in; only the small public records load with tyval."""
