"""LIBERO-Gen's two benchmarks on rebuilt scenes (Patel et al., arXiv 2606.30457).

They are declared in `suites/`. To simulate one task file, start with `environment.py`.
"""
