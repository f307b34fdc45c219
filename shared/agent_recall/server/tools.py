"""Every memory and session tool."""

from agent_recall.features.faces.tools import ToolSet
from agent_recall.features.history.tools import tools as history
from agent_recall.features.layers.tools import tools as layers
from agent_recall.features.memories.tools import tools as memories
from agent_recall.features.recall.tools import tools as recall
from agent_recall.features.skills.tools import tools as skills
from agent_recall.features.teams.tools import tools as teams

TOOLS = ToolSet([memories, recall, layers, history, teams, skills])
