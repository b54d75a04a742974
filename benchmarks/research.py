"""The 30 shipped research questions under vector, RRF and default retrieval, each with the plan's own limits.

    python -m benchmarks.research [--every N] [--only default] [--reports FOLDER]

SPARKX_LLM_BASE_URL and SPARKX_LLM_MODEL name the model that writes the reports. Without them, reports quote.
"""

import argparse
import asyncio
import csv
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import fmean

from benchmarks.installs import run_command
from sparkx.access import users
from sparkx.access.scope import load_scope
from sparkx.agents import store as agents
from sparkx.agents.turn import Question, Trial
from sparkx.commands.line import command_line
from sparkx.core.settings import Settings
from sparkx.evaluation import flow_trials, metrics
from sparkx.knowledge import sources
from sparkx.services import open_services
from sparkx.storage.startup import ready_database
from sparkx.workflows.research.report import DISAGREEING

EXAMPLES = Path(__file__).parents[1] / "docs" / "examples" / "research"
RETRIEVAL = {"vector": {"mode": "vector", "link_hops": 0}, "rrf": {"fusion": "rrf", "link_hops": 0}, "default": {}}


def scores_of(case, report, left_out, stored):
    shows_a_disagreement = any(f"### {title}" in report.text for title in (DISAGREEING.en, DISAGREEING.zh))
    scores = {"calls": report.usage.model_calls, "tokens": report.usage.input_tokens + report.usage.output_tokens}
    scores |= {"claims kept": report.checked, "claims left out": left_out, "flagged": len(report.unsupported)}
    if case["kind"] == "none":
        scores["says nothing was found"] = report.status == "no_evidence"
    else:
        right = case["documents"].split(" | ")
        scores["has the answer"] = metrics.answer_match(report.text, case["answer"].split(" | "))
        scores["right documents cited"] = len({each.document for each in report.citations} & set(right)) / len(right)
    scores["disagreement shown" if case["kind"] == "disagreement" else "false disagreement"] = shows_a_disagreement
    scores["citations"] = len(report.citations)
    resolves = [each.chunk_id in stored and each.quote in stored[each.chunk_id].text for each in report.citations]
    return scores | {"citations that resolve": sum(resolves)}


async def measure(services, cases, name, folder):
    admin = (await users.get(services.db, "admin")).principal
    settings = (await agents.usable(services.db, admin, "research")).settings.changed(RETRIEVAL[name])
    scope, collected = await load_scope(services.db, admin), defaultdict(list)
    for number, case in enumerate(cases, 1):
        asked = Question(case["question"], agent="research", trial=Trial(settings))
        report, left_out = await flow_trials.tried(services, admin, asked)
        stored = await sources.of_chunks(services.db, scope, [each.chunk_id for each in report.citations])
        scores = scores_of(case, report, left_out, stored)
        for measure, value in (scores | {"finished": report.status != "stopped"}).items():
            collected[measure].append(value)
        if folder:
            (folder / f"{name}-{number:02}.md").write_text(f"{report.text}\n\n<!-- {case} {scores} -->\n")
    print(f"{name}:")
    for measure, values in collected.items():
        print(f"  {measure}: {sum(values):g} over {len(values)} questions, mean {fmean(values):.3f}", flush=True)


async def main(home, options):
    with (EXAMPLES / "questions.csv").open(encoding="utf-8") as file:
        cases = list(csv.DictReader(file))[:: options.every]
    settings = Settings(home=Path(home))
    with ready_database(settings) as conninfo:
        async with open_services(settings, conninfo) as services, services.worker.running():
            await run_command(services, "kb create cold")
            await run_command(services, command_line("doc add", "cold", str(EXAMPLES / "documents"), wait=True))
            for name in options.only or RETRIEVAL:
                await measure(services, cases, name, options.reports)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--every", type=int, default=1, help="take every Nth question")
    parser.add_argument("--only", choices=RETRIEVAL, action="append")
    parser.add_argument("--reports", type=Path, help="a folder to keep the reports in")
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(scratch, parser.parse_args()))
