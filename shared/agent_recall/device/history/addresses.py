from urllib.parse import quote


def route(name: str, rest: str = "") -> str:
    return f"/api/history/sessions/{quote(name, safe='', errors='replace') or '-'}{rest}"
