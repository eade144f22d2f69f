"""Auto-fix: the rules for when failing checks or review comments start a turn, and for when it stops."""
