"""Between Python's values and a program's: arguments in, results out, and a plan for each form of arguments."""
