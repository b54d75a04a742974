"""Reads a SKILL.md: YAML front matter, then instructions. Only what makes a skill unusable is refused."""

import re
import unicodedata
from dataclasses import dataclass
from typing import Any

import yaml

from sparkx.core.errors import UnreadableFile
from sparkx.core.names import LONGEST_NAME
from sparkx.core.text import Text, storable
from sparkx.ingest.parsers.decoding import decode_text, unfenced

LONGEST_DESCRIPTION = 1024
_LONGEST_FRONT_MATTER = 20_000
_LONGEST_INSTRUCTIONS = 100_000

_FRONT_MATTER = re.compile(r"\s*---+[ \t]*\n(.*?)^(?:---+|\.\.\.)[ \t]*$(.*)", re.S | re.M)
_PLAIN_FIELD = re.compile(r"^([\w-]+)[ \t]*[:：][ \t]*(?=[^\s|>])(.*(?:\n[ \t]+\S.*)*)", re.M)

_NO_FRONT_MATTER = Text(
    "It must begin with a name and a description between two lines of ---.",
    "文件开头须有两行 ---，并在其间写明 name 和 description。",
)
_NO_DESCRIPTION = Text(
    "It has no description. Add a line “description: …” that says when to use the skill.",
    "缺少描述。请添加一行“description: …”，说明何时使用该技能。",
)
_NO_NAME = Text("It has no name. Add a line “name: …”.", "缺少名称。请添加一行“name: …”。")
_TOO_LONG = Text(
    "It is too long for a model to load. Move the details to other files of the skill.",
    "内容过长，模型无法加载。请把细节移到该技能的其他文件中。",
)
_CUT = Text(
    f"Its description was cut to {LONGEST_DESCRIPTION:,} characters.", f"描述已截短为 {LONGEST_DESCRIPTION} 个字符。"
)
_NO_PRE_APPROVAL = Text(
    "Its allowed-tools is ignored: a skill cannot skip approval.", "已忽略 allowed-tools：技能不能跳过审批。"
)


@dataclass(frozen=True)
class Manifest:
    name: str
    description: str
    instructions: str
    warnings: tuple[Text, ...]


def read_manifest(content: bytes, folder: str) -> Manifest:
    """The `folder` names a skill that does not name itself."""
    parts = _FRONT_MATTER.match(unfenced(storable(decode_text(content))))
    if not parts:
        raise UnreadableFile(_NO_FRONT_MATTER)
    if len(parts[1]) > _LONGEST_FRONT_MATTER or len(parts[2]) > _LONGEST_INSTRUCTIONS:
        raise UnreadableFile(_TOO_LONG)
    fields = _fields(parts[1].replace("\u00a0", " ").expandtabs(2))
    description, written = _line(fields.get("description")), _line(fields.get("name"))
    if not description:
        raise UnreadableFile(_NO_DESCRIPTION)
    if not (name := usable_name(written) or usable_name(folder)):
        raise UnreadableFile(_NO_NAME)
    warnings = [Text(f"It is called “{name}” here.", f"该技能在此名为“{name}”。")] * (name != written)
    warnings += [_CUT] * (len(description) > LONGEST_DESCRIPTION) + [_NO_PRE_APPROVAL] * ("allowed-tools" in fields)
    return Manifest(name, description[:LONGEST_DESCRIPTION], parts[2].strip(), tuple(warnings))


def usable_name(written: str) -> str:
    """Lowercase letters of any script, digits and single inner hyphens."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", written).lower())
    return "-".join(words)[:LONGEST_NAME].rstrip("-")


def _fields(front_matter: str) -> dict[str, Any]:
    """Many skills have a colon in an unquoted description, so each plain value gets a second try as a block of text."""
    line = 2
    for attempt in (front_matter, _PLAIN_FIELD.sub(_as_block, front_matter)):
        try:
            # This loader keeps every value as text, and an alias as a reference that is never expanded here.
            fields = yaml.load(attempt, yaml.BaseLoader) or {}
        except (yaml.YAMLError, RecursionError) as error:
            if attempt is front_matter and (mark := getattr(error, "problem_mark", None)):
                line = mark.line + 2
        else:
            if isinstance(fields, dict):
                return {key.lower(): value for key, value in fields.items()}
    raise UnreadableFile(
        Text(
            f"Line {line} is not valid YAML. Write each field as “key: value”.",
            f"第 {line} 行不是有效的 YAML。请把每个字段写成“键: 值”。",
        )
    )


def _as_block(field: re.Match[str]) -> str:
    value = " ".join(field[2].split())
    return f"{field[1]}: {value}" if value[0] == value[-1] and value[0] in "\"'" else f"{field[1]}: >\n  {value}"


def _line(value: Any) -> str:
    return " ".join(storable(value).split()) if isinstance(value, str) else ""
