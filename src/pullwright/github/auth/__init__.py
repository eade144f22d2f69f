"""Who we are on GitHub, and what a token or a person may do there."""
