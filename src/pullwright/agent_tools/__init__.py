"""`pullwright mcp`: the tools with which a coding agent has its own changes reviewed."""
