"""IR to plans: inlining, flattening, folding, shared subexpressions, fusion and slot reuse."""
