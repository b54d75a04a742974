"""An intent: its examples, and where it leads. Names are paths, such as `HR/Leave`, and those make the tree."""

import unicodedata
from collections.abc import Hashable, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sparkx.core.errors import InvalidInput
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined, storable

Kind = Literal["kb", "system", "mcp"]
ArgumentType = Literal["text", "number", "code", "email", "date"]

MOST_INTENTS = 1000
LONGEST_EXAMPLE = 2000
DEEPEST = 6
_LONGEST_NAME = 200
FIELDS_OF_KIND: Mapping[Kind, tuple[str, ...]] = {
    "kb": ("kbs", "documents", "top_k", "template"),
    "system": ("reply", "prompt"),
    "mcp": ("tool", "arguments"),
}
_LIST = Text("a list of texts", "文本列表")
_WANTED = {
    "kind": Text("kb, system or mcp", " kb、system 或 mcp"),
    "examples": Text("a list of texts of up to 2,000 characters", "文本列表，每条最多 2000 个字符"),
    "kbs": _LIST,
    "documents": Text("a list of KB/NAME", "“知识库/文档名”的列表"),
    "top_k": Text("a whole number from 1 to 50", " 1 到 50 的整数"),
    "tool": Text("SERVER.tool", "“服务器.工具”"),
    "arguments": Text(
        "a list, each with a name of its own in Latin letters, and perhaps a description, choices, required, and a"
        " type (text, number, code, email or date)",
        "列表，每项有一个不重复的英文 name，还可以有 description、choices、required 和 type"
        "（text、number、code、email 或 date）",
    ),
}


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _distinct(lines: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, lines)))


def _one_line(text: str) -> str:
    return " ".join(storable(text).split())


Line = Annotated[str, Field(max_length=LONGEST_EXAMPLE), AfterValidator(_one_line)]
Lines = Annotated[tuple[Line, ...], BeforeValidator(_listed), AfterValidator(_distinct)]
Names = Annotated[tuple[Annotated[str, AfterValidator(storable)], ...], BeforeValidator(_listed)]
Prose = Annotated[str, Field(max_length=8000), AfterValidator(storable), AfterValidator(str.strip)]


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Argument(_Strict):
    """A `code` is an identifier with a digit in it, such as an order number."""

    name: str = Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")
    description: Line = ""
    type: ArgumentType = "text"
    choices: Lines = ()
    required: bool = True

    @property
    def label(self) -> str:
        return self.description or self.name.replace("_", " ")


class Intent(_Strict):
    name: str
    description: Line = ""
    kind: Kind = "kb"
    kbs: Names = ()
    documents: Names = ()
    top_k: int | None = Field(None, ge=1, le=50)
    template: Prose = ""
    reply: Prose = ""
    prompt: Prose = ""
    tool: str = Field("", pattern=r"^([^\s.\x00]+\.[^\s\x00]+)?$", max_length=200)
    arguments: tuple[Argument, ...] = Field((), max_length=20)
    examples: Lines = ()

    @property
    def key(self) -> str:
        return self.name.casefold()

    @property
    def path(self) -> list[str]:
        return self.name.split("/")

    @property
    def title(self) -> str:
        return " › ".join(self.path).replace("_", " ")

    @property
    def place(self) -> Hashable:
        """Equal for two intents when the person asking has nothing to choose between."""
        return self.kind, frozenset(self.kbs), frozenset(self.documents), self.reply, self.prompt, self.tool

    @property
    def changes_nothing(self) -> bool:
        """Whether the turn goes as it would without the intent."""
        return self.kind == "kb" and not any(getattr(self, field) for field in FIELDS_OF_KIND["kb"])

    def as_data(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True)

    def changed(self, changes: Mapping[str, Any]) -> "Intent":
        """None clears a field. Leading somewhere of another kind drops the fields of the old kind."""
        kind = changes.get("kind") or _implied_kind(changes) or self.kind
        dropped = FIELDS_OF_KIND[self.kind] if kind != self.kind else ()
        kept = {field: value for field, value in self.as_data().items() if field not in dropped}
        return self.checked(kept | dict(changes) | {"kind": kind})

    @classmethod
    def checked(cls, fields: Mapping[str, Any]) -> Self:
        """Raises `InvalidInput`. Without a `kind`, the other fields tell it."""
        given = {field: value for field, value in fields.items() if value is not None and value != ""}
        given["kind"] = str(given.get("kind") or _implied_kind(given) or "kb").lower()
        if unknown := next((str(field) for field in given if field not in cls.model_fields), None):
            known = joined([Text("The fields are", "可用字段："), ", ".join(cls.model_fields) + "."])
            missing = Text(f"An intent has no field “{unknown}”.", f"意图没有“{unknown}”字段。")
            raise InvalidInput(joined([missing, did_you_mean(unknown, cls.model_fields, known)]))
        try:
            intent = cls(**given | {"name": checked_path(given.get("name"))})
        except ValidationError as error:
            raise _bad_value(str(error.errors()[0]["loc"][0])) from None
        intent._check_action()
        return intent

    def _check_action(self) -> None:
        foreign = (field for kind, fields in FIELDS_OF_KIND.items() if kind != self.kind for field in fields)
        if stray := next((field for field in foreign if getattr(self, field)), None):
            raise InvalidInput(
                Text(
                    f"An intent of the kind {self.kind} takes no {stray}. Remove it, or change the kind.",
                    f"{self.kind} 类型的意图不能设置 {stray}。请去掉它，或更改类型。",
                )
            )
        if self.kind == "system" and not (self.reply or self.prompt):
            raise InvalidInput(Text("Give a system intent a reply or a prompt.", "请为该意图填写 reply 或 prompt。"))
        if self.kind == "mcp" and not self.tool:
            raise _bad_value("tool")
        if len({argument.name for argument in self.arguments}) < len(self.arguments):
            raise _bad_value("arguments")
        if not all("/" in document.strip("/") for document in self.documents):
            raise _bad_value("documents")


def checked_path(name: object) -> str:
    text = unicodedata.normalize("NFC", str(name)) if isinstance(name, str | int) else ""
    parts = [_one_line(part) for part in text.split("/")]
    if not all(parts) or len(parts) > DEEPEST or len(text) > _LONGEST_NAME:
        raise InvalidInput(
            Text(
                f"Give the intent a name such as Leave or HR/Leave, of up to {_LONGEST_NAME} characters and"
                f" {DEEPEST} levels.",
                f"请为意图命名，如“请假”或“人事/请假”，最多 {_LONGEST_NAME} 个字符、{DEEPEST} 层。",
            )
        )
    return "/".join(parts)


def _implied_kind(given: Mapping[str, Any]) -> Kind | None:
    return next((kind for kind, fields in FIELDS_OF_KIND.items() if any(map(given.get, fields))), None)


def _bad_value(field: str) -> InvalidInput:
    most = 8000 if field in ("template", "reply", "prompt") else LONGEST_EXAMPLE
    wanted = _WANTED.get(field, Text(f"text of up to {most:,} characters", f"最多 {most} 个字符的文本"))
    return InvalidInput(Text(f"Write {field} as {wanted.en}.", f"{field} 应为{wanted.zh}。"))
