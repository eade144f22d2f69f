"""Finds where names are defined and used in a repository, by parsing its files with tree-sitter."""
