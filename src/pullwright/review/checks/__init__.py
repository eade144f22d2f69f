"""The checks that need no model: tests, linters and scans."""
