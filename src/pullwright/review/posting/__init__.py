"""A review on a pull request: the record of earlier ones, the plan, and publishing it."""
