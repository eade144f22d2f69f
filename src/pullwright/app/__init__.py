"""The operator's settings, and whole jobs for any entrance."""
