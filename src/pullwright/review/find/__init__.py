"""The find stage: a model reads the whole change once, and lists its suspicions."""
