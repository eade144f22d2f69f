"""Runs commands on any version of a project, inside a sandbox."""
