"""Who is acting."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, get_args

from sparkx.core.text import Text

Role = Literal["member", "editor", "admin"]

ROLE_LABELS: dict[Role, Text] = {
    "member": Text("Member", "成员"),
    "editor": Text("Editor", "编辑"),
    "admin": Text("Admin", "管理员"),
}


@dataclass(frozen=True, slots=True)
class Principal:
    """Read from the database for each message or request, and never kept between them."""

    id: int
    name: str
    role: Role
    # The API key that the request came with.
    key_id: int | None = field(default=None, compare=False)
    # A visitor has a realm, and either the sponsor whose application they use, or the one agent that they may reach.
    realm: str | None = None
    sponsor: "Principal | None" = None
    only_agent: int | None = None
    # The login that the request came with.
    logged_in_at: datetime | None = field(default=None, compare=False)
    # Whoever has the shell, whom disabling the account does not stop.
    is_operator: bool = field(default=False, compare=False)

    @property
    def is_visitor(self) -> bool:
        return self.realm is not None

    @property
    def is_guest(self) -> bool:
        return self.only_agent is not None

    @property
    def account(self) -> "Principal":
        """Whose grants and quota count."""
        return self.sponsor or self

    def has_role(self, needed: Role) -> bool:
        ranks = get_args(Role)
        return ranks.index(self.role) >= ranks.index(needed)

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"
