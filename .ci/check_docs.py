"""Checks the manual's links, and that it lists every page and every config key. Prints how long the manual is.

Usage: check_docs.py
"""

import re
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from pages import ROOT, anchors, links, project_files

DOCS = ROOT / "docs"
INDEX = DOCS / "README.md"
CONFIG_PAGE = DOCS / "reference/configuration.md"
CONFIG_SOURCE = ROOT / "host-shim/client/src/config/schema.rs"

# A page of the manual, as a comment or an error message names it.
PAGE_IN_SOURCE = re.compile(r"\bdocs/[\w/-]+\.md(?:#[\w-]+)?")
# A field of a table's struct. The keys that are accepted and ignored are private fields, and so do not match.
CONFIG_KEY = re.compile(r"^    pub ([a-z0-9_]+):", re.MULTILINE)


@cache
def read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def is_generated(page: Path) -> bool:
    """A generated page says so in the paragraph after its title."""
    return read(page).partition("\n\n")[2].startswith("Generated ")


def destination_problem(origin: Path, destination: str) -> str | None:
    """Why a link from the file `origin` leads nowhere."""
    name, _, anchor = destination.partition("#")
    target = (origin.parent / name).resolve() if name else origin
    if not target.is_relative_to(ROOT) or not target.exists():
        return f"{destination} does not exist"
    if anchor and (target.suffix != ".md" or anchor not in anchors(read(target))):
        return f"{destination} names no heading"
    return None


def broken_links(files: list[Path]) -> Iterator[str]:
    for file in files:
        if file.suffix == ".md":
            for number, destination in links(read(file)):
                is_external = re.match(r"[a-z]+:", destination)
                if not is_external and (problem := destination_problem(file, destination)):
                    yield f"{file.relative_to(ROOT)}:{number}: {problem}"
        else:
            for number, line in enumerate(read(file).splitlines(), 1):
                for destination in PAGE_IN_SOURCE.findall(line):
                    if problem := destination_problem(ROOT / "README.md", destination):
                        yield f"{file.relative_to(ROOT)}:{number}: {problem}"


def unlisted_pages(pages: list[Path]) -> Iterator[str]:
    """Each page must be in the manual's index, or in the README of its own folder."""
    indexes = [page for page in pages if page.name == "README.md"]
    listed = {(index.parent / link.partition("#")[0]).resolve() for index in indexes for _, link in links(read(index))}
    for page in pages:
        if page not in listed and page != INDEX:
            yield f"{INDEX.relative_to(ROOT)}: {page.relative_to(DOCS)} is not listed"


def undocumented_config_keys() -> Iterator[str]:
    # The field `kind` is written `type`, which Rust reserves.
    keys = {"type" if key == "kind" else key for key in CONFIG_KEY.findall(read(CONFIG_SOURCE))}
    if "default_target" not in keys:
        yield f"{CONFIG_SOURCE.relative_to(ROOT)}: the tables of keys were not found; update check_docs.py"
    documented = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", read(CONFIG_PAGE)))))
    for key in sorted(keys - documented):
        yield f"{CONFIG_PAGE.relative_to(ROOT)}: the key {key} is missing"


def main() -> int:
    files = project_files()
    pages = [file for file in files if file.suffix == ".md" and file.is_relative_to(DOCS)]
    problems = [*broken_links(files), *unlisted_pages(pages), *undocumented_config_keys()]
    for problem in problems:
        print(problem)
    written = [page for page in [ROOT / "README.md", *pages] if not is_generated(page)]
    words = sum(len(read(page).split()) for page in written)
    print(f"The README and the manual have {words} words on {len(written)} written pages. Problems: {len(problems)}.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
