"""From two analysed faces to a swapped one, and from there back into the photo."""
