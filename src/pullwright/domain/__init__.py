"""The values and pure rules that every other package shares. Nothing here does I/O."""
