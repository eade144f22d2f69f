"""The backtest: replaying a repository's past bugs as reviews, to measure how many of them are caught."""
