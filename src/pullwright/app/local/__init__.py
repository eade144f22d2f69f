"""Work on the user's own checkout: reviews, fixes and replays."""
