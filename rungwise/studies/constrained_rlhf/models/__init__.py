"""The language models that the study can train: a tiny one, or any causal model from the Hub."""
