"""Pullwright. Every Python module is private; docs/surface.md lists the public surface."""

__version__ = "0.1.0"
