"""The GitHub Action: from an event to a job, and from its result to the runner."""
