"""From the UV maps of two faces to makeup on a photo."""
