"""Posts a review to a pull request: reads the record of earlier ones, plans the posts, and publishes them."""
