"""Measurements, each with its own command. docs/benchmarks.md has the figures."""
