"""${NAME} in a server's definition. It is filled once, from the operator's shell, and never from SparkX's settings."""

import os
import re
from collections.abc import Mapping

from sparkx.core.errors import Forbidden, InvalidInput
from sparkx.core.text import Text

# ${NAME}, the editors' ${env:NAME} and ${input:NAME}, and ${NAME:-default}.
REFERENCE = re.compile(r"\$\{(?:env:)?(?P<name>[^}]+?)(?::-(?P<default>[^}]*))?\}")


def filled(text: str, values: Mapping[str, str]) -> str:
    """What has no value stays as it is written."""

    def value(match: re.Match[str]) -> str:
        return values.get(match["name"], match[0] if match["default"] is None else match["default"])

    return REFERENCE.sub(value, text)


def offered(*, by_operator: bool) -> dict[str, str]:
    if not by_operator:
        return {}
    editors = {"workspaceFolder": os.getcwd(), "userHome": os.path.expanduser("~"), "pathSeparator": os.sep}
    return editors | {name: value for name, value in os.environ.items() if not name.upper().startswith("SPARKX_")}


def value_of(name: str, *, by_operator: bool) -> str:
    if not by_operator:
        raise Forbidden(
            Text(
                "An environment variable can be named only from the shell. Enter the value in the form.",
                "只能在终端中指定环境变量。请在表单中输入取值。",
            )
        )
    if not (value := offered(by_operator=True).get(name)):
        # Not repeated, in case the secret itself was typed.
        raise InvalidInput(
            Text(
                "That environment variable is not set, or begins with SPARKX_. Export one, and give its name.",
                "该环境变量未设置，或以 SPARKX_ 开头。请先导出变量，再填写它的名称。",
            )
        )
    return value
