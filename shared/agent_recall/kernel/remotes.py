"""How a repository's remote is spelt in a project's aliases."""


def normalise_remote(url: str) -> str | None:
    """`host/owner/name` for every spelling of one repository, or None for a path on this machine."""
    scheme, found, rest = url.partition("://")
    if found:
        authority, _, path = rest.partition("/")
        if "@" in path and ":" in authority and "@" not in authority:  # A password with a slash in it.
            authority, _, path = rest.rpartition("@")[2].partition("/")
    else:
        authority, _, path = url.partition(":")
    if scheme == "file" or not path or "/" in authority or len(authority) < 2:
        return None
    host = authority.rpartition("@")[2].partition(":")[0]
    return f"{host}/{path.partition('?')[0].strip('/').removesuffix('.git')}".lower()
