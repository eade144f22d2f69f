"""What model calls cost, and the budget that caps them."""
