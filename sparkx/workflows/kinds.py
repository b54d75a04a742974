"""The kinds of node: their settings, their ways out and their variables. The editor's panel is drawn from these."""

from typing import Any, ClassVar, Literal

from pydantic import Field, create_model

from sparkx.core.extensions import installed, unusable
from sparkx.core.text import Text
from sparkx.extend import FlowNode
from sparkx.runs.plans import MOST_QUESTIONS
from sparkx.workflows.conditions import TEST_LABELS, Condition, Test
from sparkx.workflows.fields import Name, Settings, Template, setting

NEXT, ERROR, EACH, OTHER, ELSE = "next", "error", "each", "other", "else"

_NAME, _INPUT, _TEXT = Text("Name", "名称"), Text("Input", "输入"), Text("Text", "文本")
_MODEL = Text("Model", "模型")
_BASES, _ALL_BASES = Text("Knowledge bases", "知识库"), Text("With none, all are searched.", "不填则检索全部。")
_APPROVAL = Text("Always ask the person first", "执行前总是请用户批准")
_ROUND_GIVES = Text("What each round gives", "每轮的结果")


class Node(Settings):
    """Its branches are the names in the list `branching[0]`, and then `branching[1]`."""

    label: ClassVar[Text]
    about: ClassVar[Text]
    gives: ClassVar[tuple[str, ...]] = ("text",)
    branching: ClassVar[tuple[str, str] | None] = None

    kind: str
    title: str = Field("", max_length=80)
    at: tuple[float, float] | None = None
    next: list[Name] = Field([])
    branches: dict[Name, list[Name]] = Field({})
    on_error: list[Name] = Field([])
    retries: int = setting(0, Text("Retries", "重试次数"), folded=True, ge=0, le=5)
    timeout: float | None = setting(None, Text("Timeout in seconds", "超时（秒）"), folded=True, gt=0, le=7200)

    @property
    def outputs(self) -> tuple[str, ...]:
        return self.gives

    @property
    def ports(self) -> list[str]:
        """Besides `ERROR`, which every node has."""
        if not (self.branching and (listed := getattr(self, self.branching[0]))):
            return [NEXT]
        return [*(each if isinstance(each, str) else each.name for each in listed), self.branching[1]]

    @property
    def edges(self) -> list[tuple[str, str]]:
        """Each is a port and the node that it leads to."""
        ways = [(NEXT, self.next), *self.branches.items(), (ERROR, self.on_error)]
        return [(port, target) for port, targets in ways for target in targets]


class Start(Node):
    label, about = Text("Start", "开始"), Text("The person's message", "用户发来的消息")
    gives = ("text", "user", "language", "date")


class Llm(Node):
    label, about = (
        Text("LLM", "大模型"),
        Text("Has a chat model write, or pick out fields", "由对话模型生成文本或提取字段"),
    )

    system: Template = setting("", Text("Instructions", "系统指令"), lines=4)
    prompt: Template = setting("", Text("Prompt", "提示词"), needed=True, lines=6)
    fields: dict[Name, str] = setting(
        {},
        Text("Fields to pick out", "要提取的字段"),
        hint=Text("A name and what it means. Each becomes a variable.", "填写名称及含义，每个字段都会成为变量。"),
        max_length=30,
    )
    model: str = setting("", _MODEL, choices="models")
    history: bool = setting(False, Text("Show it the conversation so far", "附带此前的对话"))
    temperature: float | None = setting(None, Text("Temperature", "温度"), folded=True, ge=0, le=2)
    max_tokens: int | None = setting(None, Text("Longest reply, in tokens", "回复的最大词元数"), folded=True, ge=1)

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("text", *self.fields)


class Search(Node):
    label = Text("Knowledge search", "知识检索")
    about = Text("Finds passages that the person may read", "检索用户有权阅读的片段")
    gives: ClassVar[tuple[str, ...]] = ("text", "quotes", "found", "passages")

    query: Template = setting("{{ input }}", Text("Query", "检索内容"), needed=True, lines=2)
    kbs: list[Name] = setting([], _BASES, hint=_ALL_BASES, choices="kbs")
    top_k: int = setting(5, Text("Passages", "片段数"), ge=1, le=30)


class GraphSearch(Search):
    label = Text("Graph search", "图谱检索")
    about = Text("Finds lists and relations in the knowledge graph", "在知识图谱中查找列表和关系")
    gives = (*Search.gives, "facts")

    mode: Literal["hybrid", "local", "global"] = setting(
        "hybrid",
        Text("Mode", "模式"),
        labels={
            "hybrid": Text("Both", "两者"),
            "local": Text("Entities and paths", "实体与路径"),
            "global": Text("Communities", "社区"),
        },
    )


class Intent(Settings):
    name: str = setting("", _NAME, needed=True, max_length=80)
    description: str = setting("", Text("Description", "说明"), max_length=500)
    examples: list[str] = setting([], Text("Examples", "示例"), max_length=50)


class Classifier(Node):
    label, about = (
        Text("Intent classifier", "意图分类"),
        Text("Branches on what a text is about", "按文本的意图走不同分支"),
    )
    gives, branching = ("intent",), ("intents", OTHER)

    text: Template = setting("{{ input }}", _TEXT, needed=True)
    intents: list[Intent] = setting([], Text("Intents", "意图"), needed=True, max_length=30)
    model: str = setting("", _MODEL, choices="models", folded=True)


class Case(Settings):
    name: str = setting("", _NAME, needed=True, max_length=80)
    when: list[Condition] = setting([], Text("Conditions", "条件"), needed=True, max_length=20)
    any: bool = setting(False, Text("One condition is enough", "满足任一条件即可"))


class Switch(Node):
    label, about = Text("Switch", "条件分支"), Text("Takes the first case that holds", "走第一个成立的分支")
    gives, branching = ("case",), ("cases", ELSE)

    cases: list[Case] = setting([], Text("Cases", "分支"), needed=True, max_length=30)


class Agent(Node):
    label, about = Text("Agent", "智能体"), Text("Asks an agent, with its tools", "询问智能体，可使用其工具")
    gives = ("text", "status")

    agent: str = setting("", Text("Agent", "智能体"), needed=True, choices="agents")
    question: Template = setting("{{ input }}", Text("Question", "问题"), needed=True, lines=4)


class Member(Settings):
    name: str = setting("", _NAME, needed=True, max_length=40)
    agent: str = setting("default", Text("Agent", "智能体"), needed=True, choices="agents")
    role: str = setting("", Text("Its part", "职责"), lines=3, max_length=4000)


class Route(Settings):
    sender: str = setting("", Text("From (empty for anybody)", "发送者（不填为任何成员）"), max_length=40)
    test: Test = setting("contains", Text("If the message", "若消息"), labels=TEST_LABELS)
    value: str = setting("", Text("Compared with", "比较对象"), max_length=500)
    to: list[Name] = setting([], Text("Goes to", "发送给"), needed=True, max_length=8)


class Team(Node):
    label = Text("Agent team", "智能体团队")
    about = Text("Several agents write to each other", "多个智能体互发消息，协作完成任务")
    gives = ("text", "finished", "rounds")

    task: Template = setting("{{ input }}", Text("Task", "任务"), needed=True, lines=3)
    pattern: Literal["pipeline", "supervisor", "discussion"] = setting(
        "pipeline",
        Text("Pattern", "协作方式"),
        labels={
            "pipeline": Text("Pipeline: one after another", "流水线：依次处理"),
            "supervisor": Text("Supervisor: the first delegates", "主管：由第一位成员分派"),
            "discussion": Text("Discussion: until they agree", "讨论：直到达成一致"),
        },
    )
    members: list[Member] = setting([], Text("Members", "成员"), needed=True, max_length=8)
    rounds: int = setting(4, Text("Most rounds", "最多轮数"), ge=1, le=50)
    tokens: int = setting(60_000, Text("Most tokens", "词元上限"), ge=1000, le=10_000_000)
    seconds: int = setting(300, Text("Most seconds of work", "运行时间上限（秒）"), ge=1, le=7200)
    broadcast: bool = setting(False, Text("Everybody reads each message", "每条消息发给所有成员"), folded=True)
    files: bool = setting(False, Text("Give every member the file tools", "所有成员都可使用文件工具"), folded=True)
    routes: list[Route] = setting([], Text("Routes", "消息路由"), folded=True, max_length=20)
    arbiter: str = setting(
        "", Text("Instructions for the arbiter", "给仲裁者的指令"), lines=3, folded=True, max_length=2000
    )

    @property
    def names(self) -> list[str]:
        return [each.name for each in self.members]


class Research(Node):
    label = Text("Deep research", "深度研究")
    about = Text("Researches to an approved plan, and reports", "按批准的计划研究并写出报告")
    gives = ("text", "found", "partial", "unsupported")

    question: Template = setting("{{ input }}", Text("Question", "问题"), needed=True, lines=3)
    kbs: list[Name] = setting([], _BASES, hint=_ALL_BASES, choices="kbs")
    breadth: int = setting(3, Text("Most questions in a plan", "计划中的问题数上限"), ge=1, le=MOST_QUESTIONS)
    web: bool = setting(True, Text("Offer the web, where it is set up", "已配置网页搜索时使用"))
    compute: bool = setting(True, Text("Researchers may compute in the sandbox", "研究员可在沙箱中计算"))
    model: str = setting("", _MODEL, choices="models")


class Tool(Node):
    label, about = Text("Tool", "工具"), Text("Calls one MCP or built-in tool", "调用一个 MCP 工具或内置工具")
    gives = ("text", "json")

    tool: str = setting("", Text("Tool", "工具"), needed=True, choices="tools")
    arguments: dict[Name, Template] = setting({}, Text("Arguments", "参数"))
    approval: bool = setting(False, _APPROVAL)


class Http(Node):
    label, about = Text("HTTP request", "HTTP 请求"), Text("Calls another system", "调用其他系统")
    gives = ("status", "text", "json")

    method: Literal["GET", "POST", "PUT", "PATCH", "DELETE"] = setting("GET", Text("Method", "方法"))
    url: Template = setting("", Text("Address", "地址"), needed=True)
    headers: dict[Name, Template] = setting(
        {}, Text("Headers", "请求头"), hint=Text("Store keys with /flow secret.", "密钥请用 /flow secret 保存。")
    )
    body: Template = setting("", Text("Body", "请求体"), lines=5)
    format: Literal["json", "form", "text"] = setting("json", Text("The body is", "请求体格式"))
    approval: bool = setting(False, _APPROVAL)
    idempotent: bool = setting(False, Text("Sending it twice does no harm", "重复发送没有副作用"), folded=True)


class Code(Node):
    label, about = Text("Code", "代码"), Text("Runs Python in the sandbox", "在沙箱中运行 Python")
    gives = ("result", "printed")

    inputs: dict[Name, Template] = setting({}, Text("Inputs", "输入"))
    code: str = setting(
        "",
        Text("Python", "Python"),
        hint=Text("Define main, with an argument for each input.", "请定义 main，每个输入对应一个参数。"),
        needed=True,
        lines=10,
        max_length=50_000,
    )


class Compose(Node):
    label, about = Text("Template", "模板"), Text("Makes a text or a value from others", "用已有的值拼出文本或新值")
    gives = ("text", "value")

    text: Template = setting("", _TEXT, needed=True, lines=6)


class Ask(Node):
    label, about = Text("Ask a person", "询问用户"), Text("Waits for a reply or a choice", "等待用户回答或选择")
    branching = ("choices", OTHER)

    question: Template = setting("", Text("Question", "问题"), needed=True, lines=4)
    choices: list[Name] = setting(
        [],
        Text("Choices", "选项"),
        hint=Text("Each is a button and a branch.", "每个选项是一个按钮和分支。"),
        max_length=6,
    )


class Looping(Node):
    """Its body is whatever `EACH` leads to. There it has the variables `inside`."""

    inside: ClassVar[tuple[str, ...]]

    @property
    def ports(self) -> list[str]:
        return [EACH, NEXT]


class ForEach(Looping):
    label, about = Text("For each", "遍历"), Text("Runs its body for each item", "对每一项运行循环体")
    gives, inside = ("results", "text"), ("item", "round")

    items: Template = setting(
        "",
        Text("Items", "列表"),
        hint=Text("A list, or a text with one on each line.", "列表，或每行一项的文本。"),
        needed=True,
    )
    output: Template = setting("", _ROUND_GIVES, lines=2)
    at_once: int = setting(1, Text("At the same time", "并行数"), ge=1, le=16)
    most: int = setting(100, Text("Most items", "最多项数"), folded=True, ge=1, le=1000)


class Repeat(Looping):
    label, about = Text("Loop", "循环"), Text("Repeats its body, up to a limit", "重复运行循环体，有次数上限")
    gives, inside = ("value", "rounds", "finished"), ("value", "round")

    times: int = setting(3, Text("Most rounds", "最多轮数"), ge=1, le=100)
    initial: Template = setting("", Text("Value before the first round", "初始值"))
    output: Template = setting("", _ROUND_GIVES, lines=2)
    until: list[Condition] = setting([], Text("Ends early when all hold", "全部成立时提前结束"), max_length=20)


class Subflow(Node):
    label, about = Text("Sub-flow", "子流程"), Text("Runs another published flow", "运行另一个已发布的流程")

    flow: str = setting("", Text("Flow", "流程"), needed=True, choices="flows")
    input: Template = setting("{{ input }}", _INPUT, needed=True, lines=3)


class Answer(Node):
    label, about = Text("Answer", "回答"), Text("Says something to the person", "向用户输出内容")

    text: Template = setting("", _TEXT, needed=True, lines=6)


class Extended(Node):
    extension: ClassVar[FlowNode]

    @classmethod
    def of(cls, added: FlowNode) -> type["Extended"]:
        taken = {*dir(cls), *cls.model_fields, *cls.__class_vars__}
        if clash := next((name for name in added.inputs if name in taken or name.startswith("_")), None):
            raise unusable(added.name, Text(f"an input cannot be named “{clash}”", f"输入不能命名为“{clash}”"))
        inputs: dict[str, Any] = {name: (Template, setting("", Text(name, name), needed=True)) for name in added.inputs}
        kind = create_model(added.name, __base__=cls, **inputs)
        kind.label, kind.about = Text(added.name, added.name), Text(added.description, added.description)
        kind.extension, kind.gives = added, tuple(added.outputs)
        return kind


KINDS: dict[str, type[Node]] = {
    "start": Start,
    "llm": Llm,
    "search": Search,
    "graph_search": GraphSearch,
    "agent": Agent,
    "team": Team,
    "research": Research,
    "classifier": Classifier,
    "switch": Switch,
    "for_each": ForEach,
    "loop": Repeat,
    "subflow": Subflow,
    "tool": Tool,
    "http": Http,
    "code": Code,
    "template": Compose,
    "ask": Ask,
    "answer": Answer,
}
KINDS |= {each.name: Extended.of(each) for each in installed(FlowNode) if each.name not in KINDS}
