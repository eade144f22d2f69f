"""One request to one provider, through pydantic-ai and the vendors' SDKs, which load late as they are slow to."""
