"""Every relative link in the Markdown pages leads to a file, and to a heading if it names one."""

import re
from collections import Counter
from urllib.parse import unquote

from support import ROOT

PAGES = sorted(
    [*ROOT.glob("*.md"), *(page for top in ("docs", "fixtures", "scripts") for page in (ROOT / top).rglob("*.md"))]
)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors(page):
    """The anchors that GitHub gives a page's headings. It numbers the repeats of a heading from 1."""
    headings = re.findall(r"^#+ +(.*)", prose(page), re.M)
    titles = (re.sub(r"\]\([^)]*\)", "", heading).strip().lower() for heading in headings)
    counts = Counter(re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles)
    return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


def broken_links(page):
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r"\]\(([^)\s]+)", text) + re.findall(r"^\[[^]]+\]: +(\S+)", text, re.M):
        if re.match(r"[a-z]+:", link):
            continue
        path, _, anchor = unquote(link).partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and (target.suffix != ".md" or anchor not in anchors(target))):
            yield link


def test_every_link_resolves():
    assert ROOT / "docs/cli.md" in PAGES
    assert [f"{page.relative_to(ROOT)}: {link}" for page in PAGES for link in broken_links(page)] == []


def test_a_missing_file_or_heading_is_noticed(tmp_path):
    (tmp_path / "other.md").write_text("# A profile's `time`\n\n## Keys\n\n## Keys\n\n```sh\n# comment\n```\n")
    good = ["other.md", "other.md#a-profiles-time", "other.md#keys-1", "#here", "https://example.com/#x"]
    bad = ["gone.md", "other.md#keys-2", "other.md#comment", "#keys"]
    page = tmp_path / "page.md"
    page.write_text("# Here\n\n" + "".join(f"[`text`]({link})\n" for link in good + bad))
    assert list(broken_links(page)) == bad
