"""How providers differ, as data. Nothing else in SparkX asks which provider it is talking to."""

from dataclasses import dataclass
from typing import Literal

from sparkx.core.extensions import installed
from sparkx.core.text import Text
from sparkx.extend import Provider


@dataclass(frozen=True)
class Profile:
    """The defaults suit a server of which nothing is known."""

    label: Text
    base_url: str
    # Servers ignore the name they do not know, so the wrong one loses the cap without an error.
    output_cap_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    # The fields of a delta that may hold reasoning. vLLM renamed the first to the second, which Ollama uses too.
    reasoning_fields: tuple[str, ...] = ("reasoning_content", "reasoning")
    # Send reasoning back with the tool calls that it led to.
    returns_reasoning: bool = False
    # The chat templates of Qwen and Gemma take one system message, at the start, and then turns that alternate.
    one_system_message: bool = True
    # Some servers leave out the index of a streamed tool call, or give 0 for all, so the id must tell calls apart.
    numbers_tool_calls: bool = False
    takes_tool_choice: bool = True
    # The `response_format` that asks for JSON.
    json_mode: Literal["json_schema", "json_object"] = "json_schema"
    # The server cuts a long prompt instead of refusing it, so the prompt is trimmed before it is sent.
    truncates_silently: bool = False
    # Where the server tells a loaded model's context size, if not in its list of models.
    loaded_models_path: str | None = None


PROFILES = {
    "openai": Profile(
        Text("OpenAI", "OpenAI"),
        "https://api.openai.com/v1",
        output_cap_field="max_completion_tokens",  # Reasoning models refuse max_tokens.
        one_system_message=False,
        numbers_tool_calls=True,
    ),
    "deepseek": Profile(
        Text("DeepSeek", "DeepSeek"),
        "https://api.deepseek.com/v1",
        returns_reasoning=True,  # A 400 otherwise, even when the reasoning was empty.
        takes_tool_choice=False,  # Refused while thinking, which is on by default.
        json_mode="json_object",  # It has no json_schema.
    ),
    "dashscope": Profile(
        Text("DashScope", "阿里云百炼（DashScope）"),
        "https://dashscope.aliyuncs.com/compatible-mode/v1",
        one_system_message=False,
        json_mode="json_object",  # Only some of its models take json_schema.
    ),
    "ollama": Profile(
        Text("Ollama", "Ollama"),
        "http://127.0.0.1:11434/v1",
        takes_tool_choice=False,  # Not supported by its OpenAI API.
        truncates_silently=True,  # At 4,096 tokens on most machines, which a request cannot raise.
        loaded_models_path="/api/ps",
    ),
    "vllm": Profile(Text("vLLM", "vLLM"), "http://127.0.0.1:8000/v1"),
    "llamacpp": Profile(Text("llama.cpp", "llama.cpp"), "http://127.0.0.1:8080/v1"),
    "compatible": Profile(Text("Any OpenAI-compatible server", "其他兼容 OpenAI 的服务"), ""),
}
for _added in installed(Provider):
    _quirks = {name: value for name, value in vars(_added).items() if name != "name"}
    PROFILES.setdefault(_added.name, Profile(Text(_added.name, _added.name), **_quirks))


def profile_named(name: str) -> Profile:
    return PROFILES.get(name, PROFILES["compatible"])
