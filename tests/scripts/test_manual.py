"""The manual against the source: its links lead somewhere, and the messages that it quotes exist."""

import re

from support.run import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in PAGES:
        for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
            target = page.parent / file if file else page
            if not target.exists() or anchor and anchor not in anchors(target):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert listed == {page.name for page in ROOT.glob("docs/*.md")}


def test_troubleshooting_quotes_the_programs_own_words():
    files = [*ROOT.glob("src/**/*.c"), *ROOT.glob("packaging/*.c")]
    source = re.sub(r'"\s+"', "", "".join(file.read_text() for file in files))
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/troubleshooting.md").read_text(), re.M)
    quoted = {words for cell in cells for words in re.findall(r"`(.*?)`", cell)} - {"Permission denied"}
    assert quoted and not {words for words in quoted if words not in source}
