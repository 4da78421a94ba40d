"""What one call holds: its flags, its allowance and its threads."""
