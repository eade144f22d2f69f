"""Calling language models: providers, retries and fallbacks, the budget, and the tool loop."""
