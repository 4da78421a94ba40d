"""The type system: scalar types, float formats, shapes, tuples, sums, and the rule behind the adapter catalog."""
