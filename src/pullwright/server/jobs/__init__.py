"""From GitHub's events to durable jobs: the watcher, the dispatcher, the queue's workers and the day's ledger."""
