"""Scripts, styles and icons, and the manifest by which the console installs as an app."""

from functools import cache
from hashlib import sha256
from importlib.resources import files

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import JSONResponse

router = APIRouter()
_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml", "png": "image/png"}


@cache
def _contents() -> dict[str, bytes]:
    folder = files("agent_recall.server.console") / "static"
    return {
        file.name: file.read_bytes() for file in folder.iterdir() if file.name.rpartition(".")[2] in _TYPES
    }


@cache
def address(name: str) -> str:
    """It changes with the contents, so browsers can keep each for good."""
    return f"/static/{name}?v={sha256(_contents()[name]).hexdigest()[:10]}"


@router.get("/static/{name}")
async def asset(name: str) -> Response:
    if name not in _contents():
        raise HTTPException(404)
    headers = {"Cache-Control": "public, max-age=31536000, immutable"}
    return Response(_contents()[name], media_type=_TYPES[name.rpartition(".")[2]], headers=headers)


@router.get("/favicon.ico")
async def favicon() -> Response:
    return Response(_contents()["icon-192.png"], media_type="image/png")


@router.get("/manifest.webmanifest")
async def manifest() -> Response:
    icons = [
        {"src": address(f"icon-{side}.png"), "sizes": f"{side}x{side}", "type": "image/png"}
        for side in (192, 512)
    ]
    app = {
        "id": "/",
        "name": "Agent Recall",
        "short_name": "Recall",
        "start_url": "/dashboard",
        "scope": "/",
        "display": "standalone",
        "background_color": "#f6f7f6",
        "theme_color": "#0f6e62",
        "icons": icons,
    }
    return JSONResponse(app, media_type="application/manifest+json")
