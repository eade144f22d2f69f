"""Definitions and references, by parsing."""
