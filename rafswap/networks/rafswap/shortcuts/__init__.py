"""Faster ways to the same numbers. The network reads as the paper does, and `apply_shortcuts` adds these."""
