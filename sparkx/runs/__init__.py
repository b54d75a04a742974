"""Durable runs: their leases and budgets, and the record of each tool call."""
