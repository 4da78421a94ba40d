"""Memory and references that last for one block. Only other extensions use it."""
