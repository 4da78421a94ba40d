"""Running operations on the element types that users register with an `Interpreter`."""
