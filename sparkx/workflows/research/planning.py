"""The plan: the questions to research, what that may cost, and the person's word on it."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

from sparkx.agents.acting.offer import offer_for
from sparkx.agents.markup import as_name, as_text, shortened
from sparkx.agents.prompts import ESTIMATE_MARGIN
from sparkx.core.errors import Forbidden
from sparkx.core.text import Text, joined, language_of_text, money, say
from sparkx.graph.budget import price
from sparkx.knowledge.terms import terms
from sparkx.runs.budget import amount
from sparkx.runs.plans import LONGEST_QUESTION, PLAN, Plan
from sparkx.workflows.actions import calling
from sparkx.workflows.allowance import Allowance, most_for
from sparkx.workflows.execution import Visit, Waiting
from sparkx.workflows.kinds import Research
from sparkx.workflows.parts import part

MOST_GAPS = 2
PROMPT_TOKENS, REPLY_TOKENS = 2000, 400

_PLANNING = (
    "Split the person's question into at most {most} short questions that can each be looked up on its own. Repeat"
    " the names in each, and use the language of the question. Write one on each line, and nothing else."
)
_LIST_MARK = re.compile(r"^[\s>*#•-]*(?:(?:Q(?:uestion)?\s*)?\d{1,2}[.)、:：]\s*)?[*\s]*")
_BETWEEN_QUESTIONS = re.compile(r"(?<=[?？])\s*")
_NOT_FOR_GUESTS = Text("Research needs an approval, which a guest cannot give.", "研究计划需要批准，访客无法批准。")
_USUAL_SHARE_OF_A_PROMPT, _USUAL_SHARE_OF_A_REPLY = 0.6, 0.4


@dataclass(frozen=True)
class Planner:
    visit: Visit
    node: Research
    question: str

    async def agreed(self) -> Plan | None:
        """None if the person dropped it. Raises `Waiting` until they have spoken."""
        visit = self.visit
        if visit.turn.scope.principal.is_guest:
            raise Forbidden(_NOT_FOR_GUESTS)
        call = await calling.recorded(visit)
        if call is None or call.status == "stopped":
            drafted = await part(visit, "plan", "plan", Text("Plan", "制定计划"), self._draft)
            plan = await self._proposed(drafted.get("questions") or _by_rule(self.question, self.node.breadth))
            call = calling.new_call(visit, PLAN, plan.model_dump(), "ready" if visit.run.is_trial else "waiting")
            call.result = await self._described(plan)
            await calling.save(visit, call)
        if call.status == "waiting":
            raise Waiting
        if call.status == "ready":
            call.status, call.result = "done", ""
            await calling.save(visit, call)
        return None if call.status == "rejected" else Plan(**call.arguments)

    async def has_web(self) -> bool:
        turn, tools = self.visit.turn, ["web.search", "web.fetch"]
        if not self.node.web or self.visit.run.is_trial or self.visit.run.is_narrowed:
            return False
        return not (await offer_for(turn.db, turn.tools, turn.scope.principal, turn.agent_id, tools)).missing

    async def _draft(self, visit: Visit) -> dict[str, Any]:
        if not await visit.turn.models.chats.describe():
            return {"questions": []}
        most = most_for(PROMPT_TOKENS, REPLY_TOKENS)
        ask = partial(
            Allowance(self.visit, "planning", 2, 2 * most, self.node.model or visit.turn.agent.model).ask, visit
        )
        reply = await ask(_PLANNING.format(most=self.node.breadth), self.question, REPLY_TOKENS // 2)
        return {"questions": questions_in(reply, self.question)[: self.node.breadth]}

    async def _proposed(self, questions: list[str]) -> Plan:
        """A call for each question and each gap, one for the review and one for the summary."""
        budget, has_model = self.visit.run.lease.budget, bool(await self.visit.turn.models.chats.describe())
        calls = max(0, min(len(questions) + MOST_GAPS + 2, int(budget.left("model_calls")))) * has_model
        tokens = max(0, min(calls * most_for(PROMPT_TOKENS, REPLY_TOKENS), int(budget.left("tokens"))))
        web = await self.has_web()
        return Plan(questions=questions, kbs=list(self.node.kbs), web=web, max_model_calls=calls, max_tokens=tokens)

    async def _described(self, plan: Plan) -> str:
        turn = self.visit.turn
        where = joined(map(as_name, plan.kbs), ", ", "、") if plan.kbs else Text("your knowledge bases", "您的知识库")
        web = (
            Text(", and send these questions to the web", "，并把这些问题发送到网页搜索") if plan.web else Text("", "")
        )
        lines: list[Text | str] = [
            Text("**Research plan**", "**研究计划**"),
            "\n".join(f"{n}. {as_text(each)}" for n, each in enumerate(plan.questions, 1)),
            Text(f"I will search {where.en}{web.en}.", f"将检索{where.zh}{web.zh}。"),
            await self._cost(plan),
        ]
        return "\n\n".join(say(each, turn.language) for each in lines)

    async def _cost(self, plan: Plan) -> Text:
        turn = self.visit.turn
        if not (plan.max_model_calls and (chat := await turn.models.chats.get(self.node.model or turn.agent.model))):
            return Text(
                "It calls no chat model: the report will quote its sources.", "不调用对话模型，报告将直接摘录来源。"
            )
        calls = min(len(plan.questions) + 3, plan.max_model_calls)
        usual = (
            int(calls * PROMPT_TOKENS * _USUAL_SHARE_OF_A_PROMPT),
            int(calls * REPLY_TOKENS * _USUAL_SHARE_OF_A_REPLY),
        )
        replies = min(plan.max_model_calls * REPLY_TOKENS, int(plan.max_tokens / ESTIMATE_MARGIN))
        expected = _sum(calls, sum(usual), price(chat, *usual))
        most = _sum(plan.max_model_calls, plan.max_tokens, price(chat, plan.max_tokens - replies, replies))
        return Text(f"Expected: about {expected.en}. At most: {most.en}.", f"预计约 {expected.zh}。上限为 {most.zh}。")


def questions_in(reply: str, asked: str) -> list[str]:
    """A small model also writes greetings and headings, and sometimes answers. Those are no questions on the topic."""
    lines = [_LIST_MARK.sub("", line).strip('*"“” \t') for line in reply.splitlines()]
    topic, language = set(terms(asked)), language_of_text(asked)
    fitting = [
        line
        for line in lines
        if 3 < len(line) <= LONGEST_QUESTION and not line.endswith((":", "："))
        if topic.intersection(terms(line)) or language_of_text(line) != language
    ]
    return list(dict.fromkeys([line for line in fitting if line.endswith(("?", "？"))] or fitting))


def _by_rule(question: str, most: int) -> list[str]:
    parts = [each.strip() for each in _BETWEEN_QUESTIONS.split(question) if len(terms(each)) > 1]
    return [shortened(each, LONGEST_QUESTION) for each in (parts if 1 < len(parts) <= most else [question])]


def _sum(calls: int, tokens: int, cost: float | None) -> Text:
    priced = [] if cost is None else [Text(f"a cost of {money(cost)}", f"费用 {money(cost)}")]
    return joined([amount("model_calls", calls), amount("tokens", tokens), *priced], ", ", "、")
