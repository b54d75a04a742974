"""The code node. Its sandbox has no network and none of the person's files, so it needs no approval."""

from sparkx.core.errors import TooLarge, Unavailable
from sparkx.core.text import Text, storable
from sparkx.tools.sandbox import caps
from sparkx.tools.sandbox.runner import INPUTS
from sparkx.workflows import kinds, values
from sparkx.workflows.execution import NodeFailed, Outcome, Visit

_RESULT = "result.json"
_CALLER = f"""
import json, runpy

inputs = json.load(open("{INPUTS}/inputs.json", encoding="utf-8"))
result = runpy.run_path("{INPUTS}/node.py")["main"](**inputs)
plain = lambda value: value.tolist() if hasattr(value, "tolist") else str(value)
json.dump(result, open("/workspace/{_RESULT}", "w"), default=plain)
"""


async def run_code(visit: Visit, node: kinds.Code) -> Outcome:
    """Its inputs reach it as JSON, and are never written into its text."""
    tools, budget = visit.turn.tools, visit.run.lease.budget
    if off := next(tool.off for tool in await tools.built_in("sandbox") if tool.name == "sandbox.python"):
        raise Unavailable(off)
    visit.step.input = inputs = values.stored({name: visit.value(source) for name, source in node.inputs.items()})
    budget.take("tool_calls")
    files = {"call.py": _CALLER, "node.py": node.code, "inputs.json": values.as_json(inputs)}
    encoded = {name: text.encode() for name, text in files.items()}
    ended, result = await tools.sandbox.run_alone(["python", f"{INPUTS}/call.py"], encoded, _RESULT, values.LONGEST)
    if not ended.is_success:
        # A traceback may quote a document, so it goes where it is withheld with the document.
        visit.step.input = {"inputs": inputs, "printed": storable(ended.output)}
        last = (ended.output.strip().splitlines() or ["?"])[-1].partition(":")[0][:40]
        cause = caps.described(ended.cap, tools.sandbox.settings) if ended.cap else last if last.isidentifier() else "?"
        raise NodeFailed(
            Text(
                f"The code failed ({cause}). /run shows what it printed.",
                f"代码运行失败（{cause}）。可用 /run 查看其输出。",
            )
        )
    if len(result) == values.LONGEST:
        raise TooLarge(values.TOO_LONG)
    return Outcome({"result": values.from_json(result), "printed": storable(ended.output)})
