"""Asking the person. The run waits, and their next message is the result."""

from collections.abc import Sequence

from sparkx.core.text import Text
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters

ASK = "person.ask"


class Person:
    async def tools(self) -> Sequence[Tool]:
        choices = {"type": "array", "items": {"type": "string"}, "description": "Short answers to offer as buttons."}
        return [
            Tool(
                ASK,
                "Ask the person for something that you need and cannot look up.",
                parameters({"question": "The question, in the person's language."}, choices=choices),
                _nobody_to_ask,
                safe=True,
                idempotent=True,
                summary=Text("Ask the person a question", "向用户提问"),
            )
        ]


async def _nobody_to_ask(_context: Context, _arguments: Arguments) -> Output:
    """In a conversation the loop answers this call itself, so it runs only outside one, as in an evaluation."""
    return Output("Nobody is there to ask. Go on with what you have.", is_error=True)
