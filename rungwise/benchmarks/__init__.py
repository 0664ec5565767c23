"""The built-in benchmarks, a package each."""
