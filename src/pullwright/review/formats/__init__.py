"""A review as JSON, Markdown or SARIF."""
