"""Checking that this machine, its models and its GitHub token are ready, and saying how to mend what is not."""
