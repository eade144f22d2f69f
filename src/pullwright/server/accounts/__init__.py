"""Who the server is on GitHub, who may sign in to it, and their secrets."""
