def get_num_threads() -> int:
    """How many threads one call may use, the caller's included."""

def set_num_threads(n: int) -> int:
    """Set how many threads one call may use, and return the number before."""
