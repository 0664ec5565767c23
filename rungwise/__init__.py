"""Rungwise: at which rung of difficulty a model breaks, and whether to believe the number."""
