"""What an archive of format 1 says. Every later SparkX must read it, so these do not follow the tables.

To export more, raise `VERSION`, and give each new field a default.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, ClassVar, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, JsonValue

FORMAT = "sparkx-kb"
VERSION = 1
EXTENSION = ".sparkx-kb"


@dataclass(frozen=True)
class Of:
    """Marks a field as the id of a record in this part."""

    part: str


Count = Annotated[int, Field(ge=0, lt=2**30)]
Id = Annotated[int, Field(ge=1, lt=2**31)]
Digest = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
Moment = Annotated[AwareDatetime, Field(gt=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9000, 1, 1, tzinfo=UTC))]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)


class Words(Strict):
    en: str
    zh: str


class Member(Strict):
    size: int
    sha256: Digest


class Embedder(Strict):
    """Only ever compared with the embedders that the importing install has."""

    identity: str = Field(max_length=1000)
    model: str = Field(max_length=1000)
    dimensions: int = Field(ge=1, le=16_000)


class Manifest(Strict):
    format: Literal["sparkx-kb"]
    version: Id
    written_by: str
    name: str
    description: str
    settings: dict[str, bool | int | str]
    entity_types: list[str] | None
    has_graph: bool
    embedder: Embedder | None
    members: dict[str, Member]


class Record(Strict):
    """One line of the member `<part>.jsonl`. Where there are ids they rise, and their order breaks ties in a search."""

    part: ClassVar[str]


class Word(Record):
    part = "words"
    words: list[str]


class Document(Record):
    part = "documents"
    id: Id
    name: str
    restricted: bool
    enabled: bool
    origin: str
    metadata: dict[str, str]
    added_at: Moment


class Step(Strict):
    name: Literal["fetch", "parse", "chunk", "enrich", "enhance", "index"]
    status: Literal["done", "skipped", "failed", "cancelled"]
    milliseconds: float = Field(ge=0)
    counts: dict[str, int]
    warnings: list[Words]


class Version(Record):
    part = "versions"
    id: Id
    document: Annotated[Id, Of("documents")]
    number: Annotated[Count, Field(ge=1)]
    is_live: bool
    is_latest: bool
    original: Digest
    size: int = Field(ge=0)
    format: str
    status: Literal["ready", "replaced", "failed", "cancelled"]
    error: Words | None
    warnings: list[Words]
    title: str
    summary: str | None
    metadata: dict[str, str]
    page_count: Count | None
    unread_pages: list[Count]
    chunk_count: Count
    added_at: Moment
    steps: list[Step]
    markdown: str | None


class Passage(Record):
    part = "passages"
    id: Id
    version: Annotated[Id, Of("versions")]
    position: Count
    headings: list[str]
    text: str
    enhanced: bool


class Place(Strict):
    page: Count | None = None
    box: tuple[float, float, float, float] | None = None
    slide: Count | None = None
    sheet: str | None = None
    row: Count | None = None


class Chunk(Record):
    part = "chunks"
    id: Id
    passage: Annotated[Id, Of("passages")]
    position: Count
    text: str
    places: list[Place]
    is_hint: bool
    enabled: bool
    edited: bool


class Vector(Record):
    part = "vectors"
    chunk: Annotated[Id, Of("chunks")]
    vector: str


class Title(Record):
    """A name by which links reach a whole document."""

    part = "titles"
    document: Annotated[Id, Of("documents")]
    name: str


class Picture(Record):
    part = "pictures"
    document: Annotated[Id, Of("documents")]
    digest: str = Field(pattern=r"^([0-9a-f]{2}){1,32}$")
    text: str


class Entity(Record):
    part = "entities"
    id: Id


class Namesake(Record):
    """In this document the name means somebody else."""

    part = "namesakes"
    document: Annotated[Id, Of("documents")]
    name: str
    type: str


class Mention(Record):
    part = "mentions"
    id: Id
    entity: Annotated[Id, Of("entities")]
    chunk: Annotated[Id, Of("chunks")]
    name: str
    type: str
    description: str
    alias_of: str | None


class Fact(Record):
    part = "facts"
    id: Id
    source: Annotated[Id, Of("mentions")]
    label: str
    target: Annotated[Id, Of("mentions")]


class Tie(Record):
    """Two names that are one entity, or are not. A name with a document is the namesake there."""

    part = "ties"
    kind: Literal["merged", "split", "alike"]
    name: str
    type: str
    document: Annotated[Id | None, Of("documents")]
    other_name: str
    other_type: str
    other_document: Annotated[Id | None, Of("documents")]


class Extracted(Record):
    part = "extracted"
    chunk: Annotated[Id, Of("chunks")]
    is_failed: bool


class SaidEntity(Strict):
    name: str
    type: str
    description: str
    aliases: list[str]


class SaidRelation(Strict):
    source: str
    label: str
    target: str


class Said(Strict):
    entities: list[SaidEntity]
    relations: list[SaidRelation]


class Reply(Record):
    """What a model extracted from a text, so that it is not paid for again."""

    part = "replies"
    document: Annotated[Id, Of("documents")]
    digest: Digest
    reply: Said | None


class Community(Record):
    part = "communities"
    id: Id
    restricted_document: Annotated[Id | None, Of("documents")]
    entities: Annotated[list[Id], Of("entities")]
    chunks: Annotated[list[Id], Of("chunks"), Field(min_length=1)]
    members: list[str]
    material: str
    title: str
    summary: str
    is_written: bool
    vector: str | None


class CaseSet(Record):
    part = "test_sets"
    id: Id
    name: str


class Case(Record):
    part = "test_cases"
    id: Id
    test_set: Annotated[Id, Of("test_sets")]
    document: Annotated[Id | None, Of("documents")]
    question: str
    grades: dict[str, int]
    answers: list[str]
    answerable: bool
    history: list[tuple[str, str]]
    model_labelled: bool
    tool: str
    arguments: dict[str, JsonValue]


# Each refers only to those before it.
KINDS: tuple[type[Record], ...] = (
    *(Word, Document, Version, Passage, Title, Chunk, Vector, Picture),
    *(Entity, Namesake, Mention, Fact, Tie, Extracted, Reply, Community, CaseSet, Case),
)
