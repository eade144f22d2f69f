"""GitHub's REST and GraphQL APIs. Its JSON goes no further than this package."""
