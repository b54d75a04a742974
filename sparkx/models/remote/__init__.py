"""Embedding and rerank models that are reached over HTTP."""
