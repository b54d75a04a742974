"""The copy of the embedded database that an upgrade takes before it migrates."""

import logging

from sparkx.core.settings import Settings
from sparkx.storage.backup.taking import write_snapshot
from sparkx.storage.disk import DRAFTS
from sparkx.storage.key_check import Connection
from sparkx.storage.secrets import Secrets

logger = logging.getLogger(__name__)

FOLDER = "backups"
KEPT = 3


def back_up_database(settings: Settings, connection: Connection, revision: str) -> None:
    """No migration touches the originals, so they are left where they are."""
    folder = settings.home / FOLDER
    folder.mkdir(mode=0o700, exist_ok=True)
    for abandoned in folder.glob(DRAFTS):
        abandoned.unlink()
    # Named by the schema alone, so that an upgrade that keeps failing does not push the older copies out.
    path = folder / f"before-upgrade-{revision}.sparkx"
    write_snapshot(connection, path, None, Secrets.of(settings), with_key=True)
    logger.warning("The database is being upgraded. A copy of it as it was is in %s", path)
    others = sorted(set(folder.glob("before-upgrade-*.sparkx")) - {path}, reverse=True)
    for old in others[KEPT - 1 :]:
        old.unlink()
