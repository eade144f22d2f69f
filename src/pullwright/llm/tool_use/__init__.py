"""The loop in which a model calls tools, and the tools that several tasks share."""
