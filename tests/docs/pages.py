"""The manual's pages, as a Markdown reader sees them."""

import functools
import re

import pytest
from markdown_it import MarkdownIt

from tests.support.jobs import REPOSITORY

README = REPOSITORY / "README.md"
PAGES = [README, *sorted(REPOSITORY.glob("docs/*.md"))]

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@functools.cache
def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [child for token in tokens(page) for child in token.children or () if child.type in kinds]


def fenced(page, *languages):
    return [token.content for token in tokens(page) if token.type == "fence" and token.info in languages]


def links(page):
    return [each.attrs.get("href") or each.attrs["src"] for each in inline(page, "link_open", "image")]


def anchors(page):
    """As GitHub makes them."""
    pairs = zip(tokens(page), tokens(page)[1:], strict=False)
    titles = [
        "".join(child.content for child in title.children)
        for opening, title in pairs
        if opening.type == "heading_open"
    ]
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}
