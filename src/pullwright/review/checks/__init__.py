"""What can be shown about a change with no model: tests, linters and scans."""
