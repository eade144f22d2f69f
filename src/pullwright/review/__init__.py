"""Reviews a change: runs checks, has models find, verify and judge defects, sets the gate, and reports the result."""
