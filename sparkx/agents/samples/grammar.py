"""The words that build a question rather than name its subject. A word that is not here must have a counterpart."""

import re


def _classes(**members: str) -> dict[str, str]:
    return {word: name.rstrip("_") for name, words in members.items() for word in words.split()}


def _patterns(**patterns: str) -> list[tuple[str, re.Pattern[str]]]:
    return [(name, re.compile(pattern)) for name, pattern in patterns.items()]


# Tried in order, and each takes its words out of the question.
QUESTION_KINDS = _patterns(
    why=r"\bwhy\b|\bhow come\b|\bwhat (?:is|are|would be) the reasons?\b|为什么|为何|为啥|什么原因|怎么回事"
    r"|怎么(?=[不没还]|无法)",
    duration=r"\bhow long\b|多久|多长时间",
    frequency=r"\bhow (?:often|frequently)\b",
    amount=r"\bhow (?:many|much)\b|多少钱?|几(?![乎点])",
    when=r"^when\b(?! (?:i|we|you|an?|the|my)\b)|\bwhen(?= (?:is|are|was|were|do|does|did|can|will|should|must|to)\b)"
    r"|\bwhat time\b|什么时[候间]|啥时候|何时|几点",
    where=r"^where\b|\bwhere(?= (?:is|are|do|does|can|should|to)\b)"
    r"|[在去到]?(?:哪里|哪儿|何处|什么地方)|[在去]哪(?![个些])",
    who=r"^who(?:m|se)?\b|\bwhom\b|(?<=[,.?] )who\b|[由]?谁来?",
    how=r"\bhow\b|\bwhat\b(?=.*\b(?:to|i|we|should|can)\b.*\bdo\b)"
    r"|\bwhat (?:\w+ ){0,2}(?:steps|actions|measures|ways?)\b"
    r"|怎[么样]办|(?:怎么|如何)(?:处理|办(?!理))|怎么样?|怎样|如何|咋办?",
    what=r"\bwhat\b|^which\b|\bwhich(?= \w+ (?:is|are|do|does|can|should)\b)|什么|哪[些个种]|啥",
    whether=r"^(?=(?:is|are|am|was|were|do|does|did|can|could|may|must|should|shall|will|would|has|have|needs?)\b)"
    r"|是否|是不是|有没有|吗",
)

# Words that turn the meaning, by what they mean. They must be the same on both sides.
TURNS = _classes(
    not_="not no never without cannot unable neither nor none non nobody nothing "
    "不 没 没有 未 无 非 别 勿 无法 不是 不了",
    except_="except unless excluding besides 除了 除外 除非 以外",
    before="before prior 前 之前 以前",
    after="after 后 之后 以后",
    until="until till 截至",
    since="since 以来",
    over="over above exceeding exceed exceeds 超过 以上 高于 大于 多于 超出",
    under="under below 低于 以下 少于 小于 不足 不到",
    only="only 只 仅 只有",
    again="again 再 再次 重新",
    off="off",
    out="out outside",
    up="up",
    down="down",
)
MODALS = _classes(
    may="can could may able allowed permitted possible 可以 能 能够 可 能否 可否 允许",
    must="must should shall ought need needs needed require requires required requirement requirements necessary "
    "需要 要 必须 应该 应当 该 应 需 须",
)
# What each marks the following words as.
RELATIONS = _classes(
    from_="from 从 自",
    to="to into onto toward towards 到 至 给 向 往",
    by="by 被 由",
    than="than 比",
    of="of",
    owner="'s 的",
    for_="for 为 对",
    with_="with 跟",
    at="in on at 在",
    about="about regarding 关于",
    against="against",
    through="through via 通过",
    if_="if when while 如果",
    because="because 因为",
    and_="and 和 与 及 以及",
    or_="or 或 或者 还是",
)
PAST = frozenset(["was", "were", "did"])

_FILLERS = """
    a an the this that these those some any there here it its i me my mine myself we us our ours ourselves you your
    yourself themselves is are am was were be been being do does did doing done has have had having will would might
    who which where whom whose what as so such then also just please kindly hi hello thanks tell know want like wonder
    exactly actually really get gets got gotten getting go goes going take takes taking taken make way ways step steps
    action actions act measures thing things something anything someone somebody anyone anybody people person
    individuals mean means meaning they them their others give provide particularly
    了 是 有 呢 吧 啊 呀 哦 嘛 么 之 着 地 得 也 都 就 把 将 我 你 您 它 这 那 我们 你们 咱们 请问 问 一下 想 知道
    你好 您好 谢谢 麻烦 去 来 里 里面 会 才 个 一个 进行 到底 究竟 具体 意思 含义 方法 办法 步骤 时 时候 的话
"""
FILLERS = frozenset(_FILLERS.split())

# Everyday words that replace each other in any subject. Others belong in a sample's rewordings.
SYNONYMS = _classes(
    child="children kid kids",
    woman="women",
    man="men",
    buy="purchase purchases purchasing purchased bought",
    change="modify alter",
    delete="remove erase",
    start="begin",
    pay="paid",
    lose="lost",
    send="sent",
    wear="worn",
    find="locate found",
    employee="staff personnel",
    plane="airplane airplanes aeroplane",
    sick="ill",
    serious="severe",
    maximum="max",
    minimum="min",
    dollar="$ usd",
    euro="€ eur",
    percent="%",
    修改="更改 改 变更",
    开启="打开 启用",
    关闭="关掉",
    删除="删掉 删",
    购买="买",
    使用="用",
    查看="查询 查 看",
    丢失="丢 遗失",
    员工="职工",
    元="块钱",
)
