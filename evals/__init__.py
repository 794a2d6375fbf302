"""Benchmarks and baselines."""
