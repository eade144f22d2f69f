"""Sending one request to one provider, through pydantic-ai and the vendors' SDKs.

Those libraries are slow to import, so they are loaded only when they are needed.
"""
