"""A package for each reinforcement-learning study. Each declares `BENCHMARK`, a `Study`."""
