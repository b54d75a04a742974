"""What a turn tells the reader besides the answer."""

from sparkx.access.principal import Principal
from sparkx.core.events import Notice
from sparkx.core.text import Text, joined

NOTHING_FOUND = Text(
    "I found nothing about that in the documents you can read. Try other words, or add a document that covers it.",
    "在您可以查看的文档中没有找到相关内容。请换个说法，或添加相关文档。",
)
NO_MODEL_AND_NO_DOCUMENTS = Notice(
    "no_model",
    Text(
        "This agent reads no documents, so it needs a chat model. An admin can add one with /model add.",
        "该智能体不检索文档，因此需要对话模型。管理员可用 /model add 添加。",
    ),
    is_error=True,
)
_NOTHING_TO_SEARCH = Text("There are no documents for me to search yet.", "目前还没有可供检索的文档。")
NOTHING_FOR_A_GUEST = Text("I found nothing about that. Try other words.", "没有找到相关内容，请换个说法。")
_QUOTED = Text("No chat model is set up, so this answer is quotations.", "尚未配置对话模型，因此回答为原文摘录。")


def nothing_to_search(principal: Principal) -> Text:
    if principal.has_role("editor"):
        advice = Text("Drop a file into the chat, or start with /kb.", "请把文件拖进对话，或从 /kb 开始。")
    else:
        advice = Text(
            "No knowledge base is shared with you: ask an admin to share one, or drop a file into the chat.",
            "还没有知识库与您共享：请联系管理员共享，或直接把文件拖进对话。",
        )
    return joined([_NOTHING_TO_SEARCH, advice])


def quoted(principal: Principal) -> Notice:
    if not principal.is_admin:
        return Notice(
            "quoted", joined([_QUOTED, Text("An admin can add one with /model add.", "管理员可用 /model add 添加。")])
        )
    advice = Text("Add one with /model add for written answers.", "用 /model add 添加模型后即可生成回答。")
    return Notice(
        "quoted", joined([_QUOTED, advice]), command="model add", command_label=Text("Add a model", "添加模型")
    )
