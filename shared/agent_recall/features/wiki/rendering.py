"""A section as HTML, in which links to the wiki's own pages work."""

from collections.abc import Mapping
from functools import cache

from markdown_it import MarkdownIt
from markupsafe import Markup

from agent_recall.features.faces.prose import confined
from agent_recall.features.wiki.content import Page, Section
from agent_recall.features.wiki.parsing import environment, new_parser


@cache
def _parser() -> MarkdownIt:
    return confined(new_parser())


def html(page: Page, section: Section, addresses: Mapping[str, str]) -> Markup:
    """`addresses` has ours, by what the text says."""
    parser, is_ours = _parser(), False
    blocks = parser.parse(section.body, environment(page.references))
    for token in (token for block in blocks for token in block.children or ()):
        if token.type == "link_open":
            is_ours = token.tag == "span" and token.attrs["title"] in addresses
            token.attrs = {"href": addresses[str(token.attrs["title"])]} if is_ours else token.attrs
        if token.type in ("link_open", "link_close") and is_ours:
            token.tag = "a"
    return Markup(parser.renderer.render(blocks, parser.options, {}))
