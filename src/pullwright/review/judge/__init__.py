"""The judge stage: a second model says how far the review can be trusted."""
