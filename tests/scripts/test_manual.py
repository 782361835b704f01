"""The manual against the source: it is short, its links lead somewhere, and the messages that it quotes exist."""

import re

from support.run import ROOT

FOR_USERS = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*FOR_USERS, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*/*.md"))]


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def links(page):
    """Each link's target, and the heading there or ""."""
    return [((page.parent / file).resolve() if file else page, anchor)
            for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text())]


def test_what_a_user_reads_is_under_15000_words():
    assert sum(len(page.read_text().split()) for page in FOR_USERS) < 15_000


def test_every_link_leads_to_a_file_and_a_heading():
    assert not [f"{page}: {target}#{anchor}" for page in PAGES for target, anchor in links(page)
                if not target.exists() or anchor and anchor not in anchors(target)]


def test_every_page_has_a_link_from_another():
    linked = {target for page in PAGES for target, _ in links(page) if target != page}
    assert set(PAGES) <= linked


def test_every_page_that_the_source_mentions_exists():
    files = [file for folder in ("src", "tests", "bench", "scripts", "packaging", "examples")
             for file in (ROOT / folder).rglob("*") if file.is_file() and file.suffix != ".pyc"]
    mentioned = {path.decode() for file in files for path in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())}
    assert mentioned and not {path for path in mentioned if not (ROOT / path).exists()}


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_troubleshooting_quotes_the_programs_own_words():
    files = [*ROOT.glob("src/**/*.c"), *ROOT.glob("packaging/*.c")]
    source = re.sub(r'"\s+"', "", "".join(file.read_text() for file in files))
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    quoted = {words for cell in cells for words in re.findall(r"`(.*?)`", cell)} - {"Permission denied"}
    assert quoted and not {words for words in quoted if words not in source}
