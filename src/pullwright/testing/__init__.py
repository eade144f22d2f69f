"""Finding the test suites of a repository, setting them up, running them and reading their results."""
