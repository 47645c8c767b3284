"""RAFSwap's network, in the sizes `lite` and `paper`."""
