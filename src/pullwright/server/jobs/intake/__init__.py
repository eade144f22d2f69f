"""How work enters the server: watching repositories, and turning their events into queued jobs."""
