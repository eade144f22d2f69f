"""What Pullwright remembers: agents' memories, their owners' consent, and repositories' rules.

Other packages receive memories as plain values.
"""
