from typing import Annotated

from fastapi import APIRouter, Query, Response

from agent_recall.features.faces.http import CallerScope, direct, provide
from agent_recall.features.skills.archives import zipped
from agent_recall.features.skills.editing import SkillEditor
from agent_recall.features.skills.models import (
    AddedSkill,
    Comparison,
    Folder,
    Number,
    OneSkill,
    SkillList,
    SkillQuery,
    VersionList,
    WhichVersion,
)
from agent_recall.features.skills.public import (
    Matches,
    Need,
    PublicChoice,
    PublicList,
    PublicPreview,
    PublicQuery,
    PublicSkills,
    WhichPublic,
)
from agent_recall.features.skills.service import SkillService

router = APIRouter(tags=["skills"])
Skills = Annotated[SkillService, provide(SkillService)]
Editor = Annotated[SkillEditor, provide(SkillEditor)]
Public = Annotated[PublicSkills, provide(PublicSkills)]


def _added(added: AddedSkill, response: Response) -> AddedSkill:
    if added.unchanged:
        response.status_code = 200
    return added


@router.post("/api/skills", status_code=201)
def add_skill(
    folder: Folder, scope: CallerScope, editor: Editor, response: Response, base: int | None = None
) -> AddedSkill:
    """Add a skill, or a version of the one with its name. The same files again answer 200.

    `base` is the version that it must follow, or 0 if the name must be free.
    """
    return _added(editor.add(scope, folder, base=base), response)


@router.get("/api/skills", response_model=SkillList)
def list_skills(query: Annotated[SkillQuery, Query()], scope: CallerScope, skills: Skills) -> Response:
    """The caller's own, and those shared with them."""
    return direct(skills.page(scope, query))


@router.get("/api/skills/{skill}")
def get_skill(skill: str, scope: CallerScope, skills: Skills, version: Number | None = None) -> OneSkill:
    """By its id or its name. This is a preview, and no use."""
    return skills.read(scope, skill, version)


@router.delete("/api/skills/{skill}", status_code=204)
def remove_skill(skill: str, scope: CallerScope, editor: Editor) -> None:
    """With every version."""
    editor.remove(scope, skill)


@router.get("/api/skills/{skill}/versions")
def list_skill_versions(skill: str, scope: CallerScope, skills: Skills) -> VersionList:
    return VersionList(versions=skills.versions(scope, skill))


@router.get("/api/skills/{skill}/versions/{version}")
def get_skill_files(skill: str, version: Number, scope: CallerScope, skills: Skills) -> Folder:
    """Every file of a version."""
    return skills.folder(scope, skill, version)


@router.get("/api/skills/{skill}/versions/{version}/archive", response_class=Response)
def export_skill(skill: str, version: Number, scope: CallerScope, skills: Skills) -> Response:
    """As a zip file."""
    folder = skills.folder(scope, skill, version)
    headers = {"Content-Disposition": f'attachment; filename="{folder.folder_name}.zip"'}
    return Response(zipped(folder), media_type="application/zip", headers=headers)


@router.get("/api/skills/{skill}/compare")
def compare_skill_versions(
    skill: str, scope: CallerScope, skills: Skills, before: Number | None = None, after: Number | None = None
) -> Comparison:
    """By default the latest version, with the one before it."""
    return skills.compare(scope, skill, before, after)


@router.post("/api/skills/{skill}/restore", status_code=201)
def restore_skill(
    skill: str, which: WhichVersion, scope: CallerScope, editor: Editor, response: Response
) -> AddedSkill:
    """Make an earlier version's files the next version."""
    return _added(editor.restore(scope, skill, which.version), response)


@router.get("/api/public-skills")
def list_public_skills(
    query: Annotated[PublicQuery, Query()], scope: CallerScope, public: Public
) -> PublicList:
    """From skills.sh: the most installed, or those that match `q`."""
    return public.page(scope, query)


@router.post("/api/public-skills/match")
def match_public_skills(need: Need, scope: CallerScope, public: Public) -> Matches:
    """The caller's model searches for a need that is described in their own words."""
    return public.match(scope, need)


@router.get("/api/public-skills/preview")
def preview_public_skill(
    which: Annotated[WhichPublic, Query()], scope: CallerScope, public: Public
) -> PublicPreview:
    return public.preview(scope, which.ref)


@router.post("/api/public-skills/add", status_code=201)
def add_public_skill(
    choice: PublicChoice, scope: CallerScope, public: Public, response: Response
) -> AddedSkill:
    """Nothing is installed or run."""
    return _added(public.add(scope, choice), response)
