"""Models by role, the budget, and the tool loop."""
