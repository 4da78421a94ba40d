"""What runs on whole tensors: fused pointwise groups, layout, totals, products and payload calls."""
