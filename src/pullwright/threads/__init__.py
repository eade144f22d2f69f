"""The conversation on an issue or a pull request: mentions of us, the model's turns, and the fixes it delivers."""
