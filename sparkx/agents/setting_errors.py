"""Saying, in both languages, why a value does not fit a setting."""

from typing import Any

from pydantic import BaseModel, ValidationError

from sparkx.core.errors import InvalidInput
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined


def setting_error(model: type[BaseModel], error: ValidationError) -> InvalidInput:
    first = error.errors()[0]
    name, known = str(first["loc"][0]), model.model_json_schema()["properties"]
    if name not in known:
        unknown = Text(f"There is no setting named “{name}”.", f"没有名为“{name}”的设置。")
        listing = Text("/agent show lists them.", "可用 /agent show 查看全部设置。")
        return InvalidInput(joined([unknown, did_you_mean(name, list(known), listing)]))
    wanted, given = _wanted(known[name].get("anyOf", [known[name]])[0]), str(first["input"])[:60]
    return InvalidInput(
        Text(f"{name} must be {wanted.en}, not “{given}”.", f"{name} 须为{wanted.zh}，而不是“{given}”。")
    )


def _wanted(schema: dict[str, Any]) -> Text:
    if choices := schema.get("enum"):
        return Text(f"one of {', '.join(choices)}", f" {'、'.join(choices)} 之一")
    low, high = schema.get("minimum"), schema.get("maximum")
    match schema.get("type"):
        case "integer":
            return Text(f"a whole number from {low} to {high}", f" {low} 到 {high} 之间的整数")
        case "number":
            return Text(f"a number from {low:g} to {high:g}", f" {low:g} 到 {high:g} 之间的数")
        case "boolean":
            return Text("on or off", " on 或 off")
        case "array":
            return Text(f"a list of up to {schema['maxItems']} texts", f"最多 {schema['maxItems']} 项的文本列表")
    longest = schema.get("maxLength")
    return (
        Text(f"text of up to {longest} characters", f"最多 {longest} 个字符的文本") if longest else Text("text", "文本")
    )
