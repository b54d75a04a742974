"""Test sets, metrics, runs and their comparison."""
