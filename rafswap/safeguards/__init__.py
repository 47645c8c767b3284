"""Refuse nudity, and mark every result as edited."""
