"""Searches SparkX with its LangChain retriever, then streams an answer with the openai client.

SPARKX_KEY=sx-... python ask.py "How much annual leave do staff get?"
"""

import os
import sys

from openai import OpenAI

from sparkx.retriever import SparkXRetriever

url, key, question = os.environ.get("SPARKX_URL", "http://127.0.0.1:8189"), os.environ["SPARKX_KEY"], sys.argv[1]

for passage in SparkXRetriever(url=url, api_key=key, top_k=3).invoke(question):
    print(f"{passage.metadata['score']:.2f} {passage.metadata['document']}: {passage.page_content[:80]!r}")

client = OpenAI(base_url=f"{url}/v1", api_key=key)
messages = [{"role": "user", "content": question}]
for chunk in client.chat.completions.create(model="default", messages=messages, stream=True):
    print(chunk.choices[0].delta.content or "", end="", flush=True)
    for citation in getattr(chunk, "citations", ()):
        print(f"\n[{citation['n']}] {citation['document']}: {citation['quote']}", end="")
print()
