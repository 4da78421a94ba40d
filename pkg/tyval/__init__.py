"""A typed evaluator for scalars, columns and tensors."""
