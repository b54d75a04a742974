import json
import random

import pytest

from sparkx.core.errors import InvalidInput
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.storage.secrets import Secrets
from sparkx.tools.mcp.drafts import headers_in
from sparkx.tools.mcp.importing import draft_of, entries_in
from sparkx.tools.mcp.variables import filled

DESK = '"desk": {"url": "http://127.0.0.1:1/mcp"}'
VS_CODE = """// Servers
{
  "inputs": [{"id": "key", "type": "promptString"},],
  "servers": { /* ours,
  all of them */ "desk": {"url": "http://127.0.0.1:1/mcp", // the desk
  },},
}"""


@pytest.mark.parametrize(
    "text",
    [
        f'{{"globalShortcut": "", "mcpServers": {{{DESK}}}}}',
        f'{{"editor.tabSize": 2, "mcp": {{"servers": {{{DESK}}}}}}}',
        f'```json\n"mcpServers":\xa0{{{DESK}}},\n```',
        f"{{{DESK}}}",
        "{“desk”: {“url”: “http://127.0.0.1:1/mcp”}}",
        VS_CODE,
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_people_save_them(text, encoding):
    saved = text.replace("\n", "\r\n").encode(encoding)
    assert entries_in(decode_text(saved)) == {"desk": {"url": "http://127.0.0.1:1/mcp"}}


def test_what_looks_like_a_comment_inside_a_string_stays():
    chance = random.Random(7)
    for _ in range(300):
        words = ["".join(chance.choices(["//", "/*", "*/", ",}", ", ]", '"', "\\", "\xa0", "订"], k=6)) for _ in "ab"]
        entries = {"a": {"command": "x", "args": words}}
        assert entries_in(json.dumps({"mcpServers": entries}, ensure_ascii=False)) == entries


@pytest.mark.parametrize(
    ("text", "said"),
    [("", "no server"), ("[]", "no server"), ('{"mcpServers": {}}', "no server"), ('{/*\n*/\n"a" 1}', "Line 3")],
)
def test_a_bad_file_is_explained(text, said):
    with pytest.raises(InvalidInput, match=said):
        entries_in(text)


def test_names_are_made_valid():
    given = {name: {"url": "x"} for name in ("io.github/desk", "Order Desk", "order.desk", "web")}
    assert list(entries_in(json.dumps(given))) == ["io-github-desk", "Order-Desk", "order-desk-mcp", "web-mcp"]


def test_secrets_among_the_arguments_leave_the_command(tmp_path, monkeypatch):
    monkeypatch.setenv("DESK_KEY", "hush-0")
    words = ["--api-key", "hush-1", "--token=hush-2", "postgres://me:hush-3@db/x", "Authorization: Bearer hush-4"]
    draft, unset = draft_of("a", {"command": "x", "args": [*words, "${DESK_KEY}"]}, Secrets(tmp_path), by_operator=True)
    assert "hush" not in " ".join(draft.server.command)
    assert not unset
    assert [filled(word, draft.credentials.variables) for word in draft.server.command] == ["x", *words, "hush-0"]


def test_headers_on_one_line():
    assert headers_in("Cookie: a=1; b=2; X-Team：sales;") == {"Cookie": " a=1; b=2", " X-Team": "sales"}
