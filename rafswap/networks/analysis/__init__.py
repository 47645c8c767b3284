"""The detector, the landmark and parsing network, and the occlusion segmenter."""
