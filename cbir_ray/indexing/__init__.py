"""Turning slides into maps and codes."""
