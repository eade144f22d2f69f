"""Reading what happens in a repository: timelines, CI results, webhooks and their relay."""
