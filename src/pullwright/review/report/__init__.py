"""Formats a review as terminal text, Markdown, JSON, SARIF or a GitLab report."""
