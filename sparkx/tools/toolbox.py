"""Every tool of this process."""

from sparkx.access.principal import Principal
from sparkx.core.settings import Settings
from sparkx.ingest.child_process import ChildProcess
from sparkx.models.gateway import Models
from sparkx.storage.blobs import Blobs
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets
from sparkx.tools import marks
from sparkx.tools.extended import ExtensionTools
from sparkx.tools.graph import GraphTools
from sparkx.tools.knowledge import Knowledge
from sparkx.tools.mcp.servers import McpServers
from sparkx.tools.person import Person
from sparkx.tools.sandbox.runner import Sandbox
from sparkx.tools.sandbox.tools import SandboxTools
from sparkx.tools.skills.tools import Skills
from sparkx.tools.tables.tools import TableTools
from sparkx.tools.tool import EXTENSIONS, FLOWS, BuiltIn, Personal, Tool
from sparkx.tools.web.tools import WebTools
from sparkx.tools.workspace.files import Workspace
from sparkx.tools.workspace.quota import Quota
from sparkx.tools.workspace.tools import FileTools


class Toolbox:
    def __init__(
        self, db: Database, blobs: Blobs, secrets: Secrets, models: Models, child: ChildProcess, settings: Settings
    ) -> None:
        self._db = db
        self._blobs = blobs
        self._quota = Quota(settings.workspace_mb, settings.workspace_files)
        self.mcp = McpServers(db, secrets, lambda project, path, data: self.workspace(project).write(path, data))
        self.sandbox = Sandbox(settings)
        confined = SandboxTools(self.sandbox, self.workspace)
        self.skills = Skills(db, confined)
        self._built_in: dict[str, BuiltIn] = {
            "web": WebTools(db, secrets, settings),
            "tables": TableTools(db, blobs, settings, self.workspace),
            "knowledge": Knowledge(db, models),
            "graph": GraphTools(db, models),
            "person": Person(),
            "files": FileTools(self.workspace),
            "sandbox": confined,
            "skills": self.skills,
            EXTENSIONS: ExtensionTools(),
        }
        # Flows stand on a higher layer, so the services set this.
        self.flows: Personal | None = None

    def workspace(self, project_id: int) -> Workspace:
        return Workspace(self._db, self._blobs, project_id, self._quota)

    async def built_in(self, *groups: str, principal: Principal | None = None) -> list[Tool]:
        """As the admins have marked them. Without `groups`, all. With a `principal`, also their flows."""
        chosen = [group for name, group in self._built_in.items() if name in groups or not groups]
        tools = [tool for group in chosen for tool in await group.tools()]
        if principal and self.flows and (FLOWS in groups or not groups):
            tools += await self.flows.tools(principal)
        return await marks.marked(self._db, tools)

    async def aclose(self) -> None:
        """Ends what the tools keep open."""
        await self.mcp.aclose()
