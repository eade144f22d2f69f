"""A repository's config: its keys, how files are read and merged, and its `skip` rules."""
