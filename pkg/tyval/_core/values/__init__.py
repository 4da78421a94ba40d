"""One typed value, and the memory that values borrow."""
