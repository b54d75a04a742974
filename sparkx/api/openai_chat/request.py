"""A chat completion's request, read as a question."""

from itertools import groupby, pairwise
from typing import Any, Literal

from pydantic import BaseModel, Field

from sparkx.agents.brought import Brought
from sparkx.agents.history import Exchange
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

_LONGEST_INSTRUCTIONS = 20_000
_UNSUPPORTED = {
    "n": Text("An agent gives one answer. Leave out n, or send 1.", "智能体只给出一个回答。请去掉 n，或设为 1。"),
    "tool_choice": Text(
        "An agent calls only its own tools, on the server. Leave out tool_choice.",
        "智能体只在服务器上调用自己的工具。请去掉 tool_choice。",
    ),
    "response_format": Text(
        "An agent answers in Markdown. Leave out response_format.", "智能体以 Markdown 作答。请去掉 response_format。"
    ),
}


class ImageAddress(BaseModel):
    url: str = Field(description="A data: URL. Nothing is fetched.")


class ContentPart(BaseModel):
    type: str = Field(examples=["text"])
    text: str | None = None
    image_url: ImageAddress | None = None


class ChatMessage(BaseModel):
    role: Literal["user", "assistant", "system", "developer", "tool", "function"]
    content: str | list[ContentPart] | None = None

    @property
    def parts(self) -> list[ContentPart]:
        return [ContentPart(type="text", text=self.content)] if isinstance(self.content, str) else self.content or []

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.type == "text" and part.text).strip()


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class CompletionRequest(BaseModel):
    """Other parameters are ignored."""

    model: str = Field(description="An agent's or a flow's name.", examples=["default"])
    messages: list[ChatMessage] = Field(min_length=1, max_length=2000)
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    user: str | None = Field(None, description="The end user, if the key has the scope `end-users`.")
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    max_tokens: int | None = Field(None, ge=1, le=10_000_000)
    max_completion_tokens: int | None = Field(None, ge=1, le=10_000_000)
    n: int | None = Field(None, description="Only 1.")
    tool_choice: str | dict[str, Any] | None = Field(None, description="Only `auto` or `none`.")
    response_format: dict[str, Any] | None = Field(None, description="Only the type `text`.")
    kbs: list[str] | None = Field(None, max_length=100, description="Answer from these knowledge bases only.")
    list_sources: bool = Field(False, description="End the text with its sources, for a client that shows only text.")

    def refuse_the_impossible(self) -> None:
        """Ignoring one of these would give the caller a reply that it cannot use."""
        asked = {
            "n": self.n not in (None, 1),
            "tool_choice": self.tool_choice not in (None, "auto", "none"),
            "response_format": (self.response_format or {}).get("type", "text") != "text",
        }
        for name, is_asked in asked.items():
            if is_asked:
                raise InvalidInput(_UNSUPPORTED[name])

    def question(self) -> ChatMessage:
        """The user's last messages, as one."""
        last = next(reversed(self._turns()), None)
        if last is None or last.role != "user":
            raise InvalidInput(Text("End messages with the user's question.", "messages 须以用户的问题结尾。"))
        if any(part.type != "text" and not (part.type == "image_url" and part.image_url) for part in last.parts):
            raise InvalidInput(
                Text(
                    "A question may hold text and image_url parts. Add other files to a knowledge base.",
                    "问题只能包含 text 和 image_url 两类内容。其他文件请添加到知识库。",
                )
            )
        return last

    def brought(self) -> Brought:
        instructions = "\n\n".join(each.text for each in self.messages if each.role in ("system", "developer")).strip()
        if len(instructions) > _LONGEST_INSTRUCTIONS:
            raise InvalidInput(
                Text(
                    f"Shorten the system messages to {_LONGEST_INSTRUCTIONS:,} characters. Add longer text as a file.",
                    f"请将 system 消息缩短到 {_LONGEST_INSTRUCTIONS} 个字符以内。更长的内容请作为文件添加。",
                )
            )
        history = [
            Exchange(asked.text or "…", answered.text)
            for asked, answered in pairwise(self._turns())
            if asked.role == "user"
        ]
        most_tokens = self.max_completion_tokens or self.max_tokens
        return Brought(history, instructions, self.temperature, self.top_p, most_tokens)

    def _turns(self) -> list[ChatMessage]:
        """The user and the assistant by turns, as chat templates demand."""
        said = (each for each in self.messages if each.role == "user" or (each.role == "assistant" and each.text))
        return [
            ChatMessage(role=role, content=[part for each in run for part in each.parts])
            for role, run in groupby(said, lambda each: each.role)
        ]
