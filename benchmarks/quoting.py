"""How often the answer without a chat model quotes a gold answer, through the product's own turn.

    python -m benchmarks.quoting DATA [--home FOLDER] [--evidence off]

DATA holds cmrc2018 and xquad-en in BEIR's layout, with `answers` in each query. A refusal counts as a miss, and so
does an answer of more than three sentences. The weights were set on the even-numbered questions.
"""

import re
import statistics

from benchmarks.beir import judged_queries
from benchmarks.installs import loaded, run_on_sets
from sparkx.agents.settings import AgentSettings
from sparkx.agents.turn import Question, Trial, answer
from sparkx.core.sentences import sentence_spans

SETS = ("cmrc2018", "xquad-en")
MOST_SENTENCES = 3


def quoted_sentences(text):
    lines = (re.sub(r"\\(.)| \[\d+\]$", r"\1", line[2:]) for line in text.splitlines() if line.startswith("> "))
    return [line[start:end] for line in lines for start, end in sentence_spans(line)]


async def measure(services, principal, folder, evidence, limit):
    halves, lengths = ([], []), []
    # A busy machine must not cost a channel its hits.
    settings = AgentSettings(evidence=evidence, channel_seconds=120)
    for number, (query, _) in enumerate(judged_queries(folder)[:limit]):
        question = Question(query["text"], kbs=[folder.name], trial=Trial(settings))
        reply = [event async for event in answer(services, principal, question)][-1]
        sentences = quoted_sentences(reply.text) if reply.status == "answered" else []
        quoted = "".join("".join(sentences).split())
        has_gold = any("".join(str(gold).split()) in quoted for gold in query["answers"])
        halves[number % 2].append(has_gold and len(sentences) <= MOST_SENTENCES)
        lengths += [len(sentences)] if sentences else []
    shares = " | ".join(f"{statistics.fmean(part):.1%}" for part in (halves[0] + halves[1], *halves))
    print(f"| {folder.name} | {shares} | {statistics.fmean(lengths):.2f} |")


async def main(home, options):
    async with loaded(home, options.data, SETS) as (services, scope_of):
        print("| Set | Holds a gold answer | Tuning half | Other half | Mean sentences |\n|:--|--:|--:|--:|--:|")
        for name in SETS:
            await measure(services, scope_of(name).principal, options.data / name, options.evidence, options.limit)


if __name__ == "__main__":
    run_on_sets(
        main,
        __doc__,
        evidence={"default": "auto", "help": "the agent's setting of that name"},
        limit={"type": int, "help": "take only the first questions of each set"},
    )
