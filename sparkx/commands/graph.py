"""/graph: the entities and facts that a chat model has found. Its verbs are in the modules beside this one."""

from sparkx.commands.registry import Noun
from sparkx.core.text import Text

commands = Noun("graph", Text("The knowledge graph", "知识图谱"), "waypoints")
