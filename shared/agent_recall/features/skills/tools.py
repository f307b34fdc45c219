from pydantic import RootModel

from agent_recall.features.faces.tools import NoArguments, ToolCall, ToolSet
from agent_recall.features.skills.service import SkillService
from agent_recall.kernel.schema import Id, Schema

tools = ToolSet()


class SkillLead(Schema):
    managed_id: str
    name: str
    description: str


class SkillLeads(RootModel[list[SkillLead]], defer_build=True):
    """A bare array."""


class WhichSkill(Schema):
    managed_id: Id


class SkillText(SkillLead):
    markdown: str


@tools.add("agent", "reads")
def list_skills(_: NoArguments, call: ToolCall) -> SkillLeads:
    """List the user's skills: written procedures. Look here before a task that may have one."""
    skills = call.services[SkillService].all(call.scope)
    return SkillLeads([SkillLead(managed_id=s.id, name=s.name, description=s.description) for s in skills])


@tools.add("agent", "reads")
def get_skill(asked: WhichSkill, call: ToolCall) -> SkillText:
    """Read a skill's instructions, by the managedId or the name from list_skills."""
    found = call.services[SkillService].read(call.scope, asked.managed_id)
    skill = found.skill
    return SkillText(
        managed_id=skill.id, name=skill.name, description=skill.description, markdown=found.markdown
    )
