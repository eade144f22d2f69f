"""The application layer: the operator's settings, and the jobs that the CLI, the Action and the server run."""
