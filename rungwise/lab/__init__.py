"""The lab file, the registry of benchmarks and the planner. None of it needs Dagster."""
