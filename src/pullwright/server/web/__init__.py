"""The routes, the pages and the JSON API."""
