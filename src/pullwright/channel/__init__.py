"""The MCP channel, `watch`, and the daemon that they share."""
