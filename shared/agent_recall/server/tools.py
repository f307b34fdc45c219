"""Every memory and session tool."""

from agent_recall.features.browsing.tools import tools as browsing
from agent_recall.features.codegraph.tools import tools as code
from agent_recall.features.faces.tools import ToolSet
from agent_recall.features.history.tools import tools as history
from agent_recall.features.layers.tools import tools as layers
from agent_recall.features.memories.tools import tools as memories
from agent_recall.features.recall.tools import tools as recall
from agent_recall.features.records.tools import tools as records
from agent_recall.features.relations.tools import tools as relations
from agent_recall.features.skills.tools import tools as skills
from agent_recall.features.state.tools import tools as state
from agent_recall.features.teams.tools import tools as teams
from agent_recall.features.upkeep.tools import tools as upkeep
from agent_recall.features.wiki.tools import tools as wiki

SUBJECTS = {
    "Writing": memories,
    "Recall": ToolSet([recall, layers]),
    "Browsing": browsing,
    "Past sessions": history,
    "Session records": records,
    "Shared state": state,
    "Relations": relations,
    "Sharing": teams,
    "Upkeep": upkeep,
    "Skills": skills,
    "Wiki": wiki,
    "Code": code,
}
TOOLS = ToolSet(SUBJECTS.values())
