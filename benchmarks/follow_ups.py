"""What the history adds to retrieval with no chat model: nDCG@10 by document, through the turn's own search.

    python -m benchmarks.follow_ups DATA [--home FOLDER]

DATA holds mtrag in BEIR's layout, with a `history` in each query. The weights were set on the even-numbered questions.
"""

from statistics import fmean

from benchmarks.beir import judged_queries
from benchmarks.installs import loaded, run_on_sets
from sparkx.agents import searching
from sparkx.agents.history import Exchange
from sparkx.agents.settings import AgentSettings
from sparkx.agents.turn_state import Turn
from sparkx.agents.understanding import as_typed
from sparkx.evaluation.metrics import ndcg

SETTINGS = AgentSettings(top_k=16, rerank="off")


def exchanges(query):
    said = [message["content"] for message in query.get("history", ())]
    return list(map(Exchange, said[::2], said[1::2]))[-SETTINGS.history_turns :]


async def score(services, scope, query, grades, history):
    turn = Turn(
        services.db, services.models, scope, "default", SETTINGS, query["text"], "en", history, (), False, False
    )
    found = await searching.find(turn, await as_typed(turn))
    return ndcg(list(dict.fromkeys(hit.source.document for hit in found.hits)), grades, 10)


async def main(home, options):
    async with loaded(home, options.data, ["mtrag"]) as (services, scope_of):
        queries, scope = judged_queries(options.data / "mtrag"), scope_of("mtrag")
        print("| | All | Tuning half | Other half |")
        for name, history_of in (("Last turn alone", lambda _: []), ("With the history", exchanges)):
            scores = [await score(services, scope, query, grades, history_of(query)) for query, grades in queries]
            print(f"| {name} | {' | '.join(f'{fmean(part):.3f}' for part in (scores, scores[::2], scores[1::2]))} |")


if __name__ == "__main__":
    run_on_sets(main, __doc__)
