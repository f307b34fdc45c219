"""The texts that the console's templates and pages ask to have translated."""

from pathlib import Path

from babel.messages.extract import extract_from_file
from jinja2 import Environment
from jinja2.ext import extract_from_ast

import agent_recall

PACKAGE = Path(agent_recall.__file__).parent


def asked_for():
    """Each text, with the files that hold it."""
    found = {}
    for file in PACKAGE.rglob("*.html"):
        tree = Environment().parse(file.read_text(encoding="utf-8"))
        for _, _, texts in extract_from_ast(tree, ("_", "n_"), babel_style=False):
            found.setdefault(texts[0], set()).add(file)
    keywords = dict.fromkeys(("msg", "t", "plain", "counted"))
    for file in (*PACKAGE.glob("features/**/*.py"), *PACKAGE.glob("server/console/*.py")):
        for _, text, _, _ in extract_from_file("python", file, keywords):
            found.setdefault(text, set()).add(file)
    return found
