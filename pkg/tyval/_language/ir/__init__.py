"""The typed IR that every front end produces and every engine runs."""
