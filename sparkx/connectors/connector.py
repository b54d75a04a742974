"""A connector, what it is asked, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text
from sparkx.models.embedder import Embedder, Vectors
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets

Kind = Literal["dify", "notion", "feishu", "langchain-postgres"]
Options = Mapping[str, str]

LABELS: Mapping[str, Text] = {
    "dify": Text("Dify", "Dify"),
    "notion": Text("Notion", "Notion"),
    "feishu": Text("Feishu", "飞书"),
    "langchain-postgres": Text("langchain-postgres", "langchain-postgres"),
}
USUAL_SECONDS = 10
UNTRIED = "untried"
"""The option that marks a connector from a configuration file. Its value names the embedding model wanted, if any."""


class ConnectorFailure(Unavailable):
    """The message is for admins. `pause` is how many seconds the service asked to be left alone."""

    code = "connector_failure"
    status = 502

    def __init__(self, message: Text, *, is_late: bool = False, pause: float = 0) -> None:
        super().__init__(message)
        self.is_late, self.pause = is_late, pause


@dataclass(frozen=True)
class Connector:
    """The ids are 0 until it is saved. `sealed_token` is None unless the token is still good for a while."""

    name: str
    kind: Kind
    url: str
    options: Options
    sealed_key: str = field(repr=False)
    seconds: int = USUAL_SECONDS
    description: str = ""
    base_id: int = 0
    document_id: int = 0
    sealed_token: str | None = field(default=None, repr=False)
    is_paused: bool = False
    problem: Text | None = None

    @property
    def label(self) -> Text:
        return LABELS[self.kind]

    @property
    def is_untried(self) -> bool:
        return UNTRIED in self.options

    @property
    def trouble(self) -> Text | None:
        """Why it is not working, as far as is known."""
        if not self.is_untried:
            return self.problem
        return Text(
            "It came from a configuration file and is not searched yet. Enter its key and test it with /kb reconnect.",
            "它来自配置文件，尚未参与检索。请用 /kb reconnect 输入密钥并测试。",
        )

    @property
    def searches_by_vector(self) -> bool:
        return self.kind == "langchain-postgres"


@dataclass(frozen=True)
class Link:
    """What it takes to reach a connector's service."""

    db: Database
    secrets: Secrets
    connector: Connector

    @property
    def key(self) -> str:
        return self.secrets.decrypt(self.connector.sealed_key)


@dataclass(frozen=True)
class Asked:
    """`vector` is given to a service that searches by one."""

    text: str
    count: int
    vector: Vectors | None = None


@dataclass(frozen=True)
class Item:
    """A passage or a whole page. Its `cosine` with the question is known if the service holds comparable vectors."""

    name: str
    url: str
    text: str
    is_markdown: bool = False
    page: int | None = None
    cosine: float | None = None

    def __post_init__(self) -> None:
        # The fields come from a service's JSON, where they may be anything.
        if not all(isinstance(each, str) for each in (self.name, self.url, self.text)):
            raise TypeError("An item's name, address and text must be strings")


class Service(Protocol):
    """Each kind is a module with these two functions."""

    async def check(self, link: Link, embedder: Embedder | None) -> Options:
        """Tries the service, and returns the options with what it learnt there."""

    async def find(self, link: Link, asked: Asked) -> list[Item]:
        """Best first."""
