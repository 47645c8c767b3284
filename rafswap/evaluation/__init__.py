"""Score the results of any face swapper."""
