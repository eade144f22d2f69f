"""The server: a teammate on GitHub, and its workers."""
