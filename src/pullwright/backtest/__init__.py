"""A repository's past bugs, replayed as reviews."""
