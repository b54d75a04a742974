"""python -m benchmarks.recall FOLDER: load a BEIR folder into a fresh install, and search it over HTTP."""

import sys
import tempfile
from pathlib import Path
from statistics import mean

from benchmarks.beir import judged_queries, ndcg, recall
from tests.support.server import Server


def main(folder):
    with tempfile.TemporaryDirectory() as scratch:
        server = Server(Path(scratch)).start()
        try:
            server.run("kb", "create", "set")
            server.run("doc", "add", "set", folder / "corpus.jsonl", "--records", "--wait")
            client = server.client()

            def ranking(query, top_k):
                reply = client.post("/api/v1/search", json={"query": query["text"], "kbs": ["set"], "top_k": top_k})
                return list(dict.fromkeys(hit["document"] for hit in reply.raise_for_status().json()["results"]))

            queries = judged_queries(folder)
            print(f"{folder.name}: {len(queries)} queries")
            print(f"recall@5 {mean(recall(ranking(query, 5), grades, 5) for query, grades in queries):.3f}")
            print(f"nDCG@10  {mean(ndcg(ranking(query, 10), grades, 10) for query, grades in queries):.3f}")
        finally:
            server.stop()


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
