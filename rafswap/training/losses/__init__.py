"""Losses, and the frozen networks that they use."""
