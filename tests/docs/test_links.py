from urllib.parse import unquote, urlsplit

from tests.docs.pages import PAGES, README, anchors, each_page, links


def targets(page):
    for link in map(urlsplit, links(page)):
        if not link.scheme:
            yield (page.parent / unquote(link.path)).resolve() if link.path else page, unquote(link.fragment)


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in targets(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_has_every_page():
    assert set(PAGES) - {file for file, _ in targets(README)} - {README} == set()
