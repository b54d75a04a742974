"""Keeps knowledge bases in step with folders, sites and git repositories."""

from sparkx.ingest.sync.schedule import Sync

__all__ = ["Sync"]
