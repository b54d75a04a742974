"""The types of entity that a base extracts. A type is stored as its key, which is the same in every language."""

import re
from collections.abc import Sequence

from sparkx.core.errors import InvalidInput
from sparkx.core.text import HAN, Text
from sparkx.knowledge.names import key_of, shown
from sparkx.storage.database import Database

_MOST_TYPES = 20
_LONGEST_TYPE = 30
_HAS_HAN = re.compile(f"[{HAN}]")
_SEPARATOR = re.compile(r"[,，、;；\n]")

# The first Chinese word is the type's label.
_WORDS = {
    "person": "people,employee,staff,colleague,member,人员,人,人物,员工,同事,成员",
    "organization": "organisation,company,supplier,vendor,组织,机构,公司,企业,供应商",
    "team": "department,division,团队,部门,小组",
    "system": "service,platform,application,software,系统,服务,平台,应用,软件",
    "product": "产品",
    "project": "programme,initiative,项目",
    "policy": "regulation,rule,procedure,standard,制度,政策,规定,办法,规范,规章",
    "place": "location,city,country,office,地点,地方,城市,国家",
    "event": "incident,事件,事故,活动",
}
DEFAULT = tuple(_WORDS)


async def of_base(db: Database, base_id: int) -> list[str]:
    chosen = await db.value("SELECT entity_types FROM knowledge_bases WHERE id = %s", [base_id])
    return list(chosen or DEFAULT)


async def save(db: Database, base_id: int, types: Sequence[str]) -> None:
    await db.execute("UPDATE knowledge_bases SET entity_types = %s WHERE id = %s", [list(types), base_id])


def label(entity_type: str) -> Text:
    return Text(entity_type, next(filter(_HAS_HAN.search, _WORDS.get(entity_type, "").split(",")), entity_type))


def matching(word: str, types: Sequence[str]) -> str | None:
    """The type that a word names, in either language, singular or plural. A type's own key beats another's word."""
    key = key_of(word)
    own = (each for each in types if key in _forms(each))
    return next(own, None) or next((each for each in types if key in words_for(each)), None)


def parse(typed: str) -> list[str]:
    """A list as a person writes it. A default type is known by its key or its label; any other word is a new type."""
    known = {form: each for each in DEFAULT for form in (*_forms(each), key_of(label(each).zh))} | {"people": "person"}
    keys = filter(None, map(key_of, _SEPARATOR.split(typed)))
    types = list(dict.fromkeys(known.get(key) or shown(key).lower() for key in keys))
    if not 0 < len(types) <= _MOST_TYPES or max(map(len, types)) > _LONGEST_TYPE:
        raise InvalidInput(
            Text(
                f"Give 1 to {_MOST_TYPES} types of up to {_LONGEST_TYPE} characters each, with commas between.",
                f"请给出 1 到 {_MOST_TYPES} 种类型，用逗号分隔，每种最多 {_LONGEST_TYPE} 个字符。",
            )
        )
    return types


def words_for(entity_type: str) -> set[str]:
    words = filter(None, (entity_type, *_WORDS.get(entity_type, "").split(",")))
    return {form for word in words for form in _forms(word)}


def _forms(word: str) -> set[str]:
    key = key_of(word)
    if not key.isascii():
        return {key}
    return {key, f"{key}s", f"{key}es", re.sub("y$", "ies", key), re.sub("(?<=[^s])s$", "", key)}
