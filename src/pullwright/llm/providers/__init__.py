"""What is known of each provider without loading its library: its variables, its addresses and its limits."""
