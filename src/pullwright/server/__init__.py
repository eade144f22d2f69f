"""The self-hosted server, which watches repositories on GitHub, runs their jobs, and serves the web app."""
