"""Rule sets: many programs over the same inputs, which share their reads and their costly work."""
