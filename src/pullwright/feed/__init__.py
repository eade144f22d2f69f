"""GitHub activity as one ordered, stored stream of events."""
