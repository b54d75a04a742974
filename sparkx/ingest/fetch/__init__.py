"""The first step of ingestion: attachments, folders, archives, addresses and sitemaps become single files."""

from sparkx.ingest.fetch.gathering import gather, is_url
from sparkx.ingest.fetch.items import Fetched, Skipped

__all__ = ["Fetched", "Skipped", "gather", "is_url"]
