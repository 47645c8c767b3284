"""Portraits and their labels."""
