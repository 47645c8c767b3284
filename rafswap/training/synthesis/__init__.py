"""Training examples that are made from portraits."""
