"""What each of an agent's settings is called."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sparkx.commands.events import Words
from sparkx.core.text import Text

OFF = Text("Off", "关闭")
AUTOMATIC = Text("Automatic", "自动")
_EACH_RUN = Text("For each answer that uses tools", "每个使用工具的回答")


@dataclass(frozen=True)
class Setting:
    """`values` names the choices, and `unset` an empty value. An `advanced` one is folded away."""

    label: Text
    hint: Words = ""
    advanced: bool = False
    values: Mapping[str, Text] = field(default_factory=dict)
    unset: Words = "—"
    is_chat_model: bool = False
    is_long: bool = False


# In the order shown. A new field of `AgentSettings` needs an entry here and nothing else.
SETTINGS = {
    "title": Setting(Text("Title", "显示名称"), Text("Shown in place of its name", "代替名称显示")),
    "avatar": Setting(Text("Avatar", "头像"), Text("An emoji, or a character or two", "一个表情符号，或一两个字符")),
    "description": Setting(Text("Description", "简介"), Text("What it is for, in a line", "一句话说明用途")),
    "welcome": Setting(Text("Welcome", "欢迎语"), Text("Opens a new conversation", "在新对话开头显示"), is_long=True),
    "suggestions": Setting(Text("Suggested questions", "推荐问题"), Text("One a line", "每行一个"), is_long=True),
    "prompt": Setting(
        Text("Prompt", "提示词"), Text("Who it is and how it answers", "它的身份和回答方式"), is_long=True
    ),
    "knowledge": Setting(
        Text("Knowledge", "知识范围"),
        Text("Never more than the person asking may read", "不会超出提问者可读的范围"),
        values={
            "all": Text("Every base", "全部知识库"),
            "chosen": Text("The chosen bases and documents", "指定的知识库和文档"),
            "none": Text("None", "不使用"),
        },
    ),
    "kbs": Setting(Text("Chosen bases", "指定知识库"), Text("One a line", "每行一个"), is_long=True),
    "documents": Setting(
        Text("Chosen documents", "指定文档"),
        Text("One a line, as BASE/NAME", "每行一个，写成“知识库/名称”"),
        advanced=True,
        is_long=True,
    ),
    "tools": Setting(
        Text("Tools", "工具"),
        Text(
            "One a line, as SERVER or SERVER.tool. /tool lists them",
            "每行一个，写成“服务”或“服务.工具”，可用 /tool 查看",
        ),
        is_long=True,
    ),
    "skills": Setting(
        Text("Skills", "技能"), Text("One a line. /skill lists them", "每行一个，可用 /skill 查看"), is_long=True
    ),
    "model": Setting(
        Text("Main model", "主模型"),
        Text("Writes the answers", "用于生成回答"),
        unset=Text("First by priority", "按优先级选择"),
        is_chat_model=True,
    ),
    "small_model": Setting(
        Text("Small model", "小模型"),
        Text("For short jobs, such as rewriting a question", "用于改写问题等简短任务"),
        unset=Text("The main model", "同主模型"),
        is_chat_model=True,
    ),
    "top_k": Setting(Text("Passages", "片段数量"), Text("How many an answer may draw on", "每个回答最多参考的片段数")),
    "mode": Setting(
        Text("Search mode", "检索方式"),
        Text("Hybrid searches by meaning and by words", "混合检索同时按语义和关键词查找"),
        values={
            "hybrid": Text("Hybrid", "混合"),
            "vector": Text("Vector", "向量"),
            "keyword": Text("Keyword", "关键词"),
        },
    ),
    "rerank": Setting(
        Text("Rerank", "重排"),
        Text(
            "Needs a rerank model. Automatic skips it when one hit clearly leads or the machine is busy",
            "需要重排模型。选“自动”时，首条结果明显领先或机器繁忙则跳过",
        ),
        values={"off": OFF, "auto": AUTOMATIC, "always": Text("Always", "始终")},
    ),
    "evidence": Setting(
        Text("Evidence check", "证据检查"),
        Text(
            "Stops a question with too little evidence. Automatic is lenient with a chat model, else strict",
            "证据不足时不作答。选“自动”时，有对话模型则宽松，否则严格",
        ),
        values={"auto": AUTOMATIC, "strict": Text("Strict", "严格"), "lenient": Text("Lenient", "宽松"), "off": OFF},
    ),
    "fallback": Setting(
        Text("When nothing is found", "没有找到时"),
        Text("What follows when the evidence is too little", "证据不足时如何回复"),
        values={
            "say": Text("Say so, with the nearest documents", "如实说明，并列出最接近的文档"),
            "text": Text("Send the fixed reply", "发送固定回复"),
            "model": Text("Let the model answer alone", "由模型自行回答"),
        },
    ),
    "fallback_text": Setting(
        Text("Fixed reply", "固定回复"),
        Text("Sent if chosen for when nothing is found", "没有找到且选择固定回复时发送"),
        is_long=True,
    ),
    "samples": Setting(
        Text("Samples", "样例"),
        Text("Answers a known question with its stored answer", "已知问题直接返回保存的回答"),
    ),
    "long_memory": Setting(
        Text("Long-term memory", "长期记忆"),
        Text("Keeps facts about each user, if the server allows it", "记住每位用户的信息（需服务器开启）"),
    ),
    "max_model_calls": Setting(Text("Budget: model calls", "预算：模型调用"), _EACH_RUN, advanced=True),
    "max_tool_calls": Setting(Text("Budget: tool calls", "预算：工具调用"), _EACH_RUN, advanced=True),
    "max_run_tokens": Setting(Text("Budget: tokens", "预算：词元"), _EACH_RUN, advanced=True),
    "max_searches": Setting(Text("Budget: searches", "预算：搜索次数"), _EACH_RUN, advanced=True),
    "max_seconds": Setting(
        Text("Budget: seconds", "预算：秒数"),
        Text("Waiting for a person does not count", "等待用户的时间不计入"),
        advanced=True,
    ),
    "max_tools": Setting(
        Text("Tools shown at once", "同时提供的工具数"),
        Text("Of more, the model gets the most relevant", "超出时只向模型提供最相关的"),
        advanced=True,
    ),
    "temperature": Setting(
        Text("Temperature", "温度"), Text("Higher is more varied", "越高则回答越多样"), advanced=True, unset=AUTOMATIC
    ),
    "top_p": Setting(
        Text("Top-p", "Top-p"),
        Text("Lower keeps to likelier words", "越低则用词越保守"),
        advanced=True,
        unset=AUTOMATIC,
    ),
    "max_tokens": Setting(
        Text("Longest answer", "回答长度上限"), Text("In tokens", "单位：词元"), advanced=True, unset=AUTOMATIC
    ),
    "history_turns": Setting(
        Text("Turns remembered", "记忆轮数"),
        Text("Earlier exchanges that the model sees", "模型能看到的历史问答轮数"),
        advanced=True,
    ),
    "depth": Setting(
        Text("Candidates", "候选数量"), Text("How many each channel brings", "每个通道召回的片段数"), advanced=True
    ),
    "fusion": Setting(
        Text("Fusion", "融合方式"),
        Text("How the channels' lists become one", "如何合并各通道的结果"),
        advanced=True,
        values={"score": Text("By score", "按得分"), "rrf": Text("By rank (RRF)", "按排名（RRF）")},
    ),
    "vector_weight": Setting(
        Text("Weight of meaning", "语义权重"),
        Text("Keywords get the rest", "其余为关键词的权重"),
        advanced=True,
    ),
    "link_hops": Setting(
        Text("Hops over links", "关联跳数"),
        Text("How far to follow names and cited titles. 0 is off", "沿名称和引用的标题追踪几步，0 为关闭"),
        advanced=True,
    ),
    "graph": Setting(
        Text("Knowledge graph", "知识图谱"),
        Text(
            "Where /graph build has run: local follows facts, global reads summaries",
            "用于已构建图谱的知识库：局部沿事实查找，全局依据社区摘要",
        ),
        advanced=True,
        values={
            "off": Text("Off", "关闭"),
            "local": Text("Local", "局部"),
            "global": Text("Global", "全局"),
            "hybrid": Text("Both", "混合"),
        },
    ),
    "rrf_k": Setting(
        Text("RRF constant", "RRF 常数"),
        Text("The smaller, the more the first ranks count", "越小则靠前的排名越重要"),
        advanced=True,
    ),
    "vector_threshold": Setting(
        Text("Vector threshold", "向量阈值"), Text("The least cosine", "余弦相似度的下限"), advanced=True
    ),
    "keyword_threshold": Setting(
        Text("Keyword threshold", "关键词阈值"),
        Text("The least share of the question's words", "至少包含问题中多大比例的词"),
        advanced=True,
    ),
    "rerank_depth": Setting(
        Text("Passages reranked", "重排数量"), Text("More take longer", "越多越耗时"), advanced=True
    ),
    "rerank_threshold": Setting(
        Text("Rerank threshold", "重排阈值"),
        Text("The least score from the rerank model", "重排模型得分的下限"),
        advanced=True,
    ),
    "diversity": Setting(
        Text("Diversity", "多样性"),
        Text("How far passages that repeat others move down (MMR)", "内容重复的片段后移的程度（MMR）"),
        advanced=True,
    ),
    "channel_seconds": Setting(
        Text("Channel timeout", "通道超时"),
        Text("Seconds before a search goes on without a channel", "等待单个通道的最长秒数"),
        advanced=True,
    ),
}
