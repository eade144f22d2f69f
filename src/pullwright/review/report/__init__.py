"""A review in words, and as JSON, Markdown or SARIF."""
