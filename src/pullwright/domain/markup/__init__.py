"""Reading Markdown, and making other people's text safe to post as Markdown."""
