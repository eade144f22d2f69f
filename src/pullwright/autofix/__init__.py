"""When a pull request's failing checks or review comments start a turn, and when that stops."""
