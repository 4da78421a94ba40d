"""What every other part may use: errors, flags, limits and the classes of host values."""
