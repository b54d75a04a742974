"""The retriever, and the programs in docs/examples."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

from sparkx.retriever import SparkXRetriever

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"
QUESTION = 'How much "annual leave" do staff get?'


async def test_the_retriever_gives_passages_as_documents(office):
    retriever = SparkXRetriever(url=f"{office.url}/", api_key=office.ann, kbs=["hr"], top_k=1)
    [found] = retriever.invoke("annual leave")
    assert "10 days" in found.page_content
    assert found.metadata.items() >= {"kb": "hr", "document": "handbook.pdf", "page": 2, "score": 1}.items()
    assert await retriever.ainvoke("annual leave") == [found]
    assert office.ann not in repr(retriever)
    with pytest.raises(httpx.HTTPStatusError, match="no knowledge base named “board”"):
        SparkXRetriever(url=office.url, api_key=office.ann, kbs=["board"]).invoke("Heron")


def test_importing_the_retriever_leaves_the_server_out():
    code = "import sys, sparkx.retriever; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert [name for name in loaded if name.startswith("sparkx.")] == ["sparkx.retriever"]
    assert not {"fastapi", "psycopg", "chainlit"} & set(loaded)


@pytest.mark.parametrize(("program", "example"), [("sh", "ask.sh"), (sys.executable, "ask.py"), ("java", "Ask.java")])
def test_an_example_finds_the_passage_and_gets_the_answer(office, program, example):
    if not shutil.which(needed := "curl" if program == "sh" else program):
        pytest.skip(f"{needed} is not installed")
    office.model.reply("Staff get 10 days of annual leave [1].")
    environment = os.environ | {"SPARKX_URL": office.url, "SPARKX_KEY": office.ann}
    printed = subprocess.check_output([program, EXAMPLES / example, QUESTION], env=environment, text=True, timeout=120)
    searched, asked = printed.split("\n", 1)
    assert "handbook.pdf" in searched
    assert "handbook.pdf" in asked.rpartition("Staff get 10 days of annual leave [1].")[2]
    assert "annual leave [1]." in asked
