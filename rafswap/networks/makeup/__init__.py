"""The makeup network."""
