"""How an answer, and the calls that led to it, compare with what a case expects."""

from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.core.events import Answer
from sparkx.evaluation import metrics
from sparkx.evaluation.cases import Case
from sparkx.workflows.conditions import folded

_FOR_SUCCESS = ("answer_match", "refused_unanswerable", "right_tool", "right_arguments")


def scores_of(case: Case, reply: Answer, left_out: int) -> dict[str, float]:
    """`left_out` are unsupported sentences that were taken out before the reply was checked."""
    refused = reply.status == "no_evidence"
    scores = {"refused_answerable" if case.answerable else "refused_unanswerable": float(refused)}
    if case.answers:
        text = WRITTEN_MARKER.sub("", reply.text)
        scores["answer_match"] = 0.0 if refused else metrics.answer_match(text, case.answers)
    if claims := reply.checked + left_out:
        scores["citation_support"] = 1 - (len(reply.unsupported) + left_out) / claims
    made = [step.arguments for step in reply.steps if folded(step.tool) == folded(case.tool)]
    if case.tool:
        scores["right_tool"] = float(bool(made))
    if wanted := {name: folded(value) for name, value in case.arguments.items()}:
        given = ({name: folded(value) for name, value in each.items()} for each in made)
        scores["right_arguments"] = float(any(wanted.items() <= each.items() for each in given))
    if expected := [scores[name] for name in _FOR_SUCCESS if name in scores]:
        scores["task_success"] = float(all(each == 1 for each in expected))
    return scores
