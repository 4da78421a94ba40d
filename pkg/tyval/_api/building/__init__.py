"""Making programs from Python calls. Each call is put to the checker at once, as the form that text would have."""
