"""Download a checkpoint from Hugging Face, or from the mirror in HF_ENDPOINT."""

import os
import sys
from pathlib import Path
from typing import Any

from huggingface_hub import constants, get_hf_file_metadata, hf_hub_download, hf_hub_url
from huggingface_hub.errors import EntryNotFoundError
from huggingface_hub.utils.tqdm import tqdm

from sparkx.models.local.checkpoint import OPTIONAL_FILES, REQUIRED_FILES

FIRST_ANSWER_SECONDS = 8
# A caching mirror may fetch a whole file before it answers for it.
LATER_ANSWER_SECONDS = 60


class _LargeFileBar(tqdm):
    def __init__(self, *args: Any, **options: Any) -> None:
        options["disable"] = (options.get("total") or 0) < 1_000_000
        options["desc"] = "Downloading " + options.get("desc", "").rpartition("/")[2]
        options["mininterval"] = 0.1 if sys.stderr.isatty() else 5
        super().__init__(*args, **options)  # type: ignore[no-untyped-call]


def download_checkpoint(name: str, folder: Path) -> None:
    """Files that `folder` already holds are not fetched again."""
    constants.HF_HUB_DISABLE_TELEMETRY = True
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LATER_ANSWER_SECONDS)
    endpoint = os.environ.get("HF_ENDPOINT", "").rstrip("/") or None
    # A download retries a dead hub for minutes. This call tries once, and pins all the files to one revision.
    first_url = hf_hub_url(name, REQUIRED_FILES[0], endpoint=endpoint)
    revision = get_hf_file_metadata(first_url, timeout=FIRST_ANSWER_SECONDS, endpoint=endpoint).commit_hash
    for file in (*OPTIONAL_FILES, *REQUIRED_FILES):
        try:
            hf_hub_download(
                name, file, revision=revision, local_dir=folder, endpoint=endpoint, tqdm_class=_LargeFileBar
            )
        except EntryNotFoundError as error:
            if file in REQUIRED_FILES or not _is_absent(error):
                raise


def _is_absent(error: EntryNotFoundError) -> bool:
    """The same error also reports a lost connection, which must not pass for a model without this file."""
    # A mirror may send a plain 404, without the hub's own header, and the client wraps that.
    responses = (getattr(each, "response", None) for each in (error, error.__cause__))
    return any(response is not None and response.status_code == 404 for response in responses)
