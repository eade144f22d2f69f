"""Agents, and the GitHub accounts that they learn from."""
