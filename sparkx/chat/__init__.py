"""The chat door. Only this package imports Chainlit."""
