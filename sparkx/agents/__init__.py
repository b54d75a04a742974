"""Agents and the turn that answers a question."""
