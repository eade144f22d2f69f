"""Consent, facts and recall. Others receive memories as plain values."""
