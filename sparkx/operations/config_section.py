"""What a section of the configuration file provides, and what it is given."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sparkx.access.scope import Scope
from sparkx.core.text import Text
from sparkx.models.store import ModelStore
from sparkx.services import Services
from sparkx.storage.database import Database


@dataclass(frozen=True)
class Work:
    """While a file is applied, `db` is the one transaction that holds all of it."""

    services: Services
    db: Database
    scope: Scope
    by_operator: bool = False

    @property
    def models(self) -> ModelStore:
        return ModelStore(self.db, self.services.settings, self.services.models.store.secrets)


@dataclass(frozen=True)
class Applied:
    """`changed` names the parts of one entry that now differ. One that `awaits_trial` is not used until then."""

    is_new: bool
    changed: Sequence[str]
    awaits_trial: bool = False


@dataclass(frozen=True)
class Section:
    """A list of entries, each with a name and other `keys`. `label` is the word for one of them."""

    label: Text
    keys: Sequence[str]
    exported: Callable[[Work], Awaitable[list[dict[str, Any]]]]
    apply: Callable[[Work, str, Mapping[str, Any]], Awaitable[Applied]]
