"""Measurements of the product as users run it. See docs/benchmarks.md."""
