"""What a program is: its types, syntax, operations and IR, and the checker."""
