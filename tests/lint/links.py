"""Fails if a link in a Markdown file leads to a file or a heading that does not exist."""

import re
import subprocess
import sys
from pathlib import Path


def prose(page: Path) -> str:
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page: Path) -> set[str]:
    """The ids that GitHub gives to the page's headings."""
    headings = re.findall(r"^#+ (.+)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def is_broken(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return not target.exists() or (anchor != "" and anchor not in anchors(target))


def main() -> None:
    pages = map(Path, subprocess.check_output(["git", "ls-files", "*.md"], text=True).splitlines())
    links = [(page, link) for page in pages for link in re.findall(r"\]\(([^)\s]+)\)", prose(page))]
    broken = [f"{page}: {link}" for page, link in links if "://" not in link and is_broken(page, link)]
    if broken:
        sys.exit("\n".join(["These links are broken:", *broken]))


if __name__ == "__main__":
    main()
