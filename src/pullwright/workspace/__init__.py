"""Git, snapshots, the sandbox, and running tests."""
