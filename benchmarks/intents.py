"""The local classifier on ten examples of each intent, through `intent import` and `intent test`.

    python -m benchmarks.intents DATA [--home FOLDER]

DATA holds clinc150, banking77 and massive-zh, each with train_10shot.jsonl and test.jsonl of {text, label}. A test row
whose label has no examples is out of scope. Exits with 1 if a target is missed.
"""

import json
import sys
from statistics import fmean

from benchmarks.installs import loaded, run_command, run_on_sets
from sparkx.commands.line import command_line

LEAST_TOP_1 = {"clinc150": 0.89, "banking77": 0.85, "massive-zh": 0.63}
LEAST_CONFIDENT, LEAST_RIGHT, MOST_OUT_OF_SCOPE = 0.70, 0.97, 0.05


def labels_in(path):
    return [json.loads(line)["label"] for line in path.read_text(encoding="utf-8").splitlines()]


async def meets_targets(services, folder):
    name, train, test = folder.name, folder / "train_10shot.jsonl", folder / "test.jsonl"
    if not await services.db.value("SELECT 1 FROM agents WHERE name = %s", [name]):
        await run_command(services, command_line("agent create", name))
    await run_command(services, command_line("intent import", name, str(train)))
    results = (await run_command(services, command_line("intent test", name, file=str(test)))).data["results"]
    known, rows = set(labels_in(train)), list(zip(labels_in(test), results, strict=True))
    inside = [(result["intent"] == label, result["confident"]) for label, result in rows if label in known]
    outside = [result["confident"] for label, result in rows if label not in known]
    top_1, confident = fmean(right for right, _ in inside), fmean(sure for _, sure in inside)
    right = fmean([right for right, sure in inside if sure] or [0])
    wrongly = f"{fmean(outside):.1%}" if outside else "–"
    print(f"| {name} | {top_1:.3f} | {confident:.1%} | {right:.1%} | {wrongly} |", flush=True)
    is_careful = not outside or (
        confident >= LEAST_CONFIDENT and right >= LEAST_RIGHT and fmean(outside) <= MOST_OUT_OF_SCOPE
    )
    return top_1 >= LEAST_TOP_1[name] and is_careful


async def main(home, options):
    async with loaded(home, options.data, []) as (services, _):
        print("| Set | Top-1 | Confident | Right, of those | Confident when out of scope |\n|:--|--:|--:|--:|--:|")
        missed = [name for name in LEAST_TOP_1 if not await meets_targets(services, options.data / name)]
    if missed:
        sys.exit(f"Below target: {', '.join(missed)}")


if __name__ == "__main__":
    run_on_sets(main, __doc__)
