"""The last stage of a review, which puts the other stages' results together."""
