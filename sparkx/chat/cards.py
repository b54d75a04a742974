"""Command events as the props of public/elements/Card.jsx."""

from dataclasses import asdict
from typing import Any

from sparkx.commands.events import (
    AskFiles,
    Branch,
    Button,
    Chart,
    Confirm,
    Field,
    Form,
    Interval,
    Matrix,
    Outcome,
    Picture,
    Progress,
    Result,
    Table,
)
from sparkx.commands.line import is_command
from sparkx.core.text import Language, Text, say
from sparkx.core.tracing import duration

Props = dict[str, Any]

_NOT_KEPT = Text("This was shown once, and is not kept in the conversation.", "内容只显示一次，不会保存在对话中。")


def outcome_card(outcome: Outcome, language: Language) -> Props:
    """These are stored, so they leave out what `shown_once` has."""
    text = say(outcome.text, language)
    match outcome:
        case Result():
            return _result_card(outcome, language)
        case Form():
            fields = [_field(field, language) for field in outcome.fields]
            words = {"title": say(outcome.title, language), "text": text, "submit": say(outcome.submit, language)}
            return {"kind": "form", "line": outcome.line, "fields": fields} | words
        case Confirm():
            return {"kind": "confirm", "text": text, "line": outcome.line}
        case AskFiles():
            return {"kind": "files", "text": text, "line": outcome.line}


def shown_once(result: Result) -> Props:
    """A body is a document's text, and a stored copy would outlive the document and the right to read it."""
    return {"secret": result.secret, "body": result.body, "saveAs": result.save_as, "note": ""}


def progress_bar(progress: Progress, language: Language) -> Props:
    return {"text": say(progress.text, language), "done": progress.done, "total": progress.total}


def as_typed(line: str) -> str:
    """A button sends its line as the person's own message, where a command needs its slash."""
    return line if is_command(line) else f"/{line}"


def _result_card(result: Result, language: Language) -> Props:
    return {
        "kind": "result",
        "title": say(result.title, language),
        "text": say(result.text, language),
        "tone": result.tone,
        "snippet": result.snippet,
        "chart": result.chart and _chart(result.chart, language),
        "matrix": result.matrix and _matrix(result.matrix, language),
        "graph": result.graph and asdict(result.graph),
        "sequenceOf": result.sequence_of and str(result.sequence_of),
        "picture": result.picture and _picture(result.picture, language),
        "download": result.download and result.download.address,
        "link": result.link and {"label": say(result.link.label, language), "address": result.link.address},
        "tree": [_branch(branch, language) for branch in result.tree],
        "waterfall": [_interval(interval, language) for interval in result.waterfall],
        "tables": [_table(table, language) for table in result.tables],
        "buttons": [_button(button, language) for button in result.buttons],
        "suggestions": [say(suggestion.question, language) for suggestion in result.suggestions],
        "note": say(_NOT_KEPT, language) if result.secret or result.body else "",
    }


def _chart(chart: Chart, language: Language) -> Props:
    bars = [
        {"label": say(bar.label, language), "parts": list(bar.parts), "text": say(bar.text, language)}
        for bar in chart.bars
    ]
    series = [say(name, language) for name in chart.series]
    return {"series": series, "bars": bars, "upright": chart.upright, "grouped": chart.grouped}


def _matrix(matrix: Matrix, language: Language) -> Props:
    counts = [list(row) for row in matrix.counts]
    return {"labels": list(matrix.labels), "counts": counts, "caption": say(matrix.caption, language)}


def _picture(picture: Picture, language: Language) -> Props:
    return {"address": picture.address, "description": say(picture.description, language)}


def _branch(branch: Branch, language: Language) -> Props:
    return {
        "label": say(branch.label, language),
        "badge": say(branch.badge, language),
        "summary": say(branch.summary, language),
        "buttons": [_button(button, language) for button in branch.buttons],
        "children": [_branch(child, language) for child in branch.children],
    }


def _interval(interval: Interval, language: Language) -> Props:
    return {
        "label": say(interval.label, language),
        "start": interval.start,
        "milliseconds": interval.milliseconds,
        "duration": duration(interval.milliseconds),
        "depth": interval.depth,
        "summary": say(interval.summary, language),
        "tone": interval.tone,
        "open": interval.is_open,
        "tables": [_table(table, language) for table in interval.tables],
    }


def _table(table: Table, language: Language) -> Props:
    rows = [
        {
            "cells": [say(cell, language) for cell in row.cells],
            "buttons": [_button(button, language) for button in row.buttons],
            "tone": row.tone,
            "chunkId": row.chunk_id,
            **({"restsOn": list(row.rests_on)} if row.rests_on else {}),
            "download": row.download and row.download.address,
        }
        for row in table.rows
    ]
    words = {"title": say(table.title, language), "columns": [say(column, language) for column in table.columns]}
    return words | {"rows": rows, "listed": table.listed, "folded": table.folded}


def _button(button: Button, language: Language) -> Props:
    return {"label": say(button.label, language), "line": as_typed(button.line), "style": button.style}


def _field(field: Field, language: Language) -> Props:
    return {
        "name": field.name,
        "label": say(field.label, language),
        "kind": field.kind,
        "required": field.required,
        "value": "" if field.kind == "secret" else field.value,
        "choices": [
            {"value": choice.value, "label": say(choice.label, language), "fills": dict(choice.fills)}
            for choice in field.choices
        ],
        "folded": field.folded,
        "placeholder": field.placeholder,
        "hint": say(field.hint, language),
    }
