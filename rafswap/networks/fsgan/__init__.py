"""FSGAN's generators."""
