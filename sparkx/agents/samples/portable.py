"""Samples as plain data and as a table, there and back."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from sparkx.access.scope import Scope
from sparkx.agents.samples import sources, store
from sparkx.agents.samples.reading import wording_key
from sparkx.agents.samples.sample import Sample, Source, date_in, questions_in
from sparkx.core.csv_cells import as_csv
from sparkx.core.errors import InvalidInput, SparkXError
from sparkx.core.text import Text, joined, storable
from sparkx.ingest.named_table import Column, NamedRow
from sparkx.models.gateway import Models
from sparkx.storage.database import Database

COLUMNS = (
    Column("question", ("问题", "問題", "标准问题", "标准问", "提问", "questions", "q"), required=True),
    Column("answer", ("答案", "回答", "标准答案", "回复", "answers", "a"), required=True),
    Column(
        "rewordings", ("相似问法", "相似問法", "相似问", "相似问题", "其他问法", "rewording", "paraphrases", "same")
    ),
    Column("counter_examples", ("反例", "counterexamples", "counterexample", "different")),
    Column("expires", ("有效期至", "有效期", "到期日", "过期日期", "失效日期", "expiry", "expirydate")),
    Column("hits", ("命中次数",)),
    Column("cites", ("引用",)),
)

_Text = Annotated[str, BeforeValidator(lambda value: storable(value) if isinstance(value, str) else value)]
_Count = Annotated[int, Field(ge=0, le=10**9)]


class _Cited(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    n: _Count
    kb: _Text
    document: _Text
    page: _Count | None = None
    quote: _Text = ""
    fingerprint: _Text = ""


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    question: _Text
    answer: _Text
    rewordings: list[_Text] = []
    counter_examples: list[_Text] = []
    expires: str | date | None = None
    hits: _Count = 0
    cites: list[_Cited] = []


@dataclass(frozen=True, slots=True)
class Placed:
    """`place` names the row or entry that the sample came from."""

    place: Text
    sample: Sample


Checked = Sequence[Placed]


def as_data(sample: Sample) -> dict[str, Any]:
    return {
        "question": sample.question,
        "answer": sample.answer,
        "rewordings": list(sample.rewordings),
        "counter_examples": list(sample.counter_examples),
        "expires": sample.expires.isoformat() if sample.expires else None,
        "hits": sample.hits,
        "cites": [{name: getattr(source, name) for name in _Cited.model_fields} for source in sample.sources],
    }


def as_table(samples: Sequence[Sample]) -> str:
    def cell(name: str, value: Any) -> str:
        if name == "cites":
            return json.dumps(value, ensure_ascii=False) if value else ""
        return "\n".join(value) if isinstance(value, list) else "" if value is None else str(value)

    rows = ([cell(name, value) for name, value in as_data(sample).items()] for sample in samples)
    return as_csv([[column.name for column in COLUMNS], *rows])


async def exported(db: Database, scope: Scope, agent_id: int) -> list[dict[str, Any]]:
    """Without the hit counts, which are no part of a configuration."""
    entries = map(as_data, await store.readable(db, scope, agent_id))
    return [{name: value for name, value in entry.items() if value and name != "hits"} for entry in entries]


def checked(data: object) -> Checked:
    if not isinstance(data, list):
        raise InvalidInput(Text("samples must be a list of questions and answers.", "samples 应为问题和答案的列表。"))
    return _placed([(Text(f"Sample {n}", f"第 {n} 个样例"), entry) for n, entry in enumerate(data, 1)])


def checked_rows(rows: Sequence[NamedRow]) -> Checked:
    return _placed([(Text(f"Row {row.number}", f"第 {row.number} 行"), _entry_of(row.cells)) for row in rows])


async def replace_all(tx: Database, models: Models, scope: Scope, agent_id: int, checked: Checked) -> None:
    """Samples that the caller may not see stay. The next lookups make the vectors."""
    held = await store.locked(tx, scope, agent_id)
    samples = await _over(tx, scope, held, checked)
    await store.delete(tx, [sample.id for sample in held])
    await store.save(tx, agent_id, samples)
    models.fitted.pop(("samples", agent_id), None)


async def merge(tx: Database, scope: Scope, agent_id: int, checked: Checked) -> int:
    """A sample with the same question is updated, and keeps what the file leaves empty. Returns how many are new."""
    held = await store.locked(tx, scope, agent_id)
    before = {sample.id: sample for sample in held}
    samples = await _over(tx, scope, held, checked)
    updated = {sample.id for sample in samples}
    taken = {wording_key(wording): s for s in held if s.id not in updated for wording in s.wordings}
    for number, (placed, sample) in enumerate(zip(checked, samples, strict=True)):
        with _at(placed.place):
            store.refuse_repeats(sample, [taken[key] for key in map(wording_key, sample.wordings) if key in taken])
            if old := before.get(sample.id):
                kept = ("rewordings", "counter_examples", "expires")
                samples[number] = replace(sample, **{n: getattr(sample, n) or getattr(old, n) for n in kept}).checked()
    await store.save(tx, agent_id, samples)
    return sum(not sample.id for sample in samples)


async def _over(tx: Database, scope: Scope, held: Sequence[Sample], checked: Checked) -> list[Sample]:
    """Each takes the place of the held one with its question. Its documents are kept, as they decide who may see it."""
    by_question = {wording_key(sample.question): sample for sample in held}
    samples = []
    for placed in checked:
        with _at(placed.place):
            cited = [await sources.located(tx, scope, source) for source in placed.sample.sources]
        old = by_question.get(wording_key(placed.sample.question), placed.sample)
        samples.append(replace(placed.sample, id=old.id, hits=old.hits, sources=cited or old.sources))
    return samples


def _entry_of(cells: Mapping[str, str]) -> dict[str, Any]:
    entry: dict[str, Any] = {name: cell for name, cell in cells.items() if cell}
    entry |= {name: [cells[name]] for name in ("rewordings", "counter_examples")}
    try:
        return entry | {"cites": json.loads(cells["cites"] or "[]")}
    except (ValueError, RecursionError):
        return entry


def _placed(entries: Sequence[tuple[Text, object]]) -> Checked:
    found: list[Placed] = []
    seen: dict[str, Placed] = {}
    for place, entry in entries:
        with _at(place):
            placed = Placed(place, _sample(entry))
            earlier = next((seen[key] for key in map(wording_key, placed.sample.wordings) if key in seen), None)
            if earlier and earlier.sample == placed.sample:
                continue
            if earlier:
                where = earlier.place
                raise InvalidInput(
                    Text(f"{where.en} has the same question. Keep one.", f"与{where.zh}的问题相同。请只保留一处。")
                )
        seen |= dict.fromkeys(map(wording_key, placed.sample.wordings), placed)
        found.append(placed)
    return found


def _sample(data: object) -> Sample:
    try:
        entry = _Entry.model_validate(data)
    except ValidationError as error:
        name = next(iter(error.errors()[0]["loc"]), "question")
        raise InvalidInput(
            Text(
                f"“{name}” is missing, unknown or of the wrong kind. Write it as an export does.",
                f"“{name}”缺失、未知或格式不对。请参照导出的文件填写。",
            )
        ) from None
    return Sample(
        entry.question,
        entry.answer,
        questions_in("\n".join(entry.rewordings)),
        questions_in("\n".join(entry.counter_examples)),
        date_in(str(entry.expires or "")),
        entry.hits,
        list({cited.n: Source(**cited.model_dump()) for cited in entry.cites}.values()),
    ).checked()


@contextmanager
def _at(place: Text) -> Iterator[None]:
    try:
        yield
    except SparkXError as error:
        raise InvalidInput(joined([place, error.message], ": ", "：")) from error
