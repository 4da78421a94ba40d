"""Programs that try to cost too much, and the means to measure them. `make limits` runs them all."""
