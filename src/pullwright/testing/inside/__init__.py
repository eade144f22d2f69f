"""Scripts that run in the sandbox, under the reviewed project's own Python."""
