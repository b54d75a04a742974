"""Flows: their definitions, their checks, and their runs on LangGraph."""
