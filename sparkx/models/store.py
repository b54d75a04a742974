"""The registered models: rows of `models`, and the chat model named by SPARKX_LLM_*."""

import os
from dataclasses import dataclass, field, fields
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.core.errors import Conflict, ModelFailure, NotFound
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.models.addresses import guess_profile
from sparkx.models.endpoint import Endpoint
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets

_OPTIONS = {each.name for each in fields(Endpoint)} - {"name", "base_url", "model", "key", "is_saved"}


@dataclass(frozen=True)
class ModelRecord:
    name: str
    kind: str
    base_url: str
    model: str
    priority: int
    key_encrypted: str | None = field(default=None, repr=False)
    key_env: str | None = None
    options: dict[str, Any] = field(default_factory=dict)
    from_settings: bool = False


class ModelStore:
    def __init__(self, db: Database, settings: Settings, secrets: Secrets) -> None:
        self._db = db
        self._settings = settings
        self.secrets = secrets

    async def all(self) -> list[ModelRecord]:
        """In the order of use. The model from the settings has priority 1, and comes after rows that have it too."""
        records = await self._db.records(
            ModelRecord,
            "SELECT name, kind, base_url, model, priority, key_encrypted, key_env, options FROM models ORDER BY id",
        )
        if (base_url := self._settings.llm_base_url) and (model := self._settings.llm_model):
            records.append(ModelRecord(model, "chat", base_url, model, priority=1, from_settings=True))
        return sorted(records, key=lambda record: record.priority)

    async def first(self, kind: str) -> ModelRecord | None:
        return next((record for record in await self.all() if record.kind == kind), None)

    async def named(self, name: str) -> ModelRecord:
        for record in await self.all():
            if record.name == name:
                return record
        raise NotFound(
            Text(f"There is no model named {name}. See /model list.", f"没有名为 {name} 的模型。请查看 /model list。")
        )

    async def next_priority(self, kind: str) -> int:
        """Behind the model from the settings too, so that adding a backup never replaces it."""
        return 1 + max((record.priority for record in await self.all() if record.kind == kind), default=0)

    async def ensure_free(self, name: str) -> None:
        if any(record.name == name for record in await self.all()):
            raise _taken(name)

    async def add(self, record: ModelRecord) -> None:
        added = await self._db.execute(
            """INSERT INTO models (name, kind, base_url, model, priority, key_encrypted, key_env, options)
               VALUES (%(name)s, %(kind)s, %(base_url)s, %(model)s, %(priority)s, %(key_encrypted)s, %(key_env)s,
                       %(options)s)
               ON CONFLICT (name) DO NOTHING""",
            vars(record) | {"options": Jsonb(record.options)},
        )
        if not added:
            raise _taken(record.name)

    async def update(self, record: ModelRecord) -> None:
        await self._db.execute(
            """UPDATE models SET base_url = %(base_url)s, model = %(model)s, priority = %(priority)s,
                   key_encrypted = %(key_encrypted)s, key_env = %(key_env)s, options = %(options)s
               WHERE name = %(name)s""",
            vars(record) | {"options": Jsonb(record.options)},
        )

    async def delete(self, name: str) -> None:
        await self._db.execute("DELETE FROM models WHERE name = %s", [name])

    async def bases_embedded_by(self, record: ModelRecord) -> list[str]:
        return await self._db.column(
            """SELECT DISTINCT b.name
               FROM knowledge_bases b JOIN vector_spaces s ON s.id IN (b.space_id, b.next_space_id)
               WHERE b.name IS NOT NULL AND s.model = %s AND s.dimensions = coalesce(%s, s.dimensions) ORDER BY 1""",
            [record.model, record.options.get("dimensions")],
        )

    def encrypt(self, key: str) -> str:
        return self.secrets.encrypt(key)

    def endpoint(self, record: ModelRecord, *, is_saved: bool = True) -> Endpoint:
        options = {name: value for name, value in record.options.items() if name in _OPTIONS}
        options.setdefault("profile", guess_profile(record.base_url))
        key = (self._key(record) or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise ModelFailure(
                Text(
                    f"The key of the model {record.name} has characters that no key has. Copy it again.",
                    f"模型 {record.name} 的密钥含有无效字符。请重新复制密钥。",
                )
            )
        return Endpoint(record.name, record.base_url, record.model, key or None, is_saved, **options)

    def _key(self, record: ModelRecord) -> str | None:
        if record.from_settings:
            return self._settings.llm_api_key.get_secret_value() if self._settings.llm_api_key else None
        if record.key_env is None:
            return record.key_encrypted and self.secrets.decrypt(record.key_encrypted)
        if key := os.environ.get(record.key_env):
            return key
        raise ModelFailure(
            Text(
                f"The model {record.name} takes its key from {record.key_env}, which is not set. "
                "Set it where SparkX runs, and restart.",
                f"模型 {record.name} 的密钥来自环境变量 {record.key_env}，但它未设置。请设置后重启 SparkX。",
            )
        )


def _taken(name: str) -> Conflict:
    return Conflict(
        Text(
            f"A model named {name} exists already. Choose another name, or delete that one first.",
            f"已有名为 {name} 的模型。请换一个名称，或先删除它。",
        )
    )
