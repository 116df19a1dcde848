"""Reads as much of Markdown as the checks of the manual need: fenced code blocks, headings and links."""

import re
import subprocess
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FENCE = re.compile(r"( *)(`{3,})(.*)")


@dataclass
class CodeBlock:
    # The words after the opening fence, such as ["rexx", "file=list.rexx"].
    info: list[str]
    indent: str
    # The index in the page of the line after the opening fence.
    start: int
    lines: list[str]


def project_files() -> list[Path]:
    """The files that git tracks or would track."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.run(command, cwd=ROOT, check=True, capture_output=True, text=True).stdout.split("\0")
    return sorted({ROOT / name for name in names if (ROOT / name).is_file()})


def code_blocks(text: str) -> Iterator[CodeBlock]:
    block = None
    closing_fence = ""
    for index, line in enumerate(text.splitlines()):
        if block is None:
            if opening := FENCE.fullmatch(line):
                block = CodeBlock(opening[3].split(), opening[1], index + 1, [])
                closing_fence = opening[2]
        elif line.strip() == closing_fence:
            yield block
            block = None
        else:
            block.lines.append(line.removeprefix(block.indent))
    if block is not None:
        raise ValueError(f"the code block at line {block.start} is not closed")


def without_code_blocks(text: str) -> str:
    """Empties the lines of code blocks, so that all other lines keep their numbers."""
    lines = text.splitlines()
    for block in code_blocks(text):
        for index in range(block.start - 1, block.start + len(block.lines) + 1):
            lines[index] = ""
    return "\n".join(lines)


def anchors(text: str) -> set[str]:
    """The anchors that GitHub gives to a page's headings."""
    found = set()
    seen: Counter[str] = Counter()
    for heading in re.findall(r"^#{1,6} +(.*)", without_code_blocks(text), re.MULTILINE):
        title = re.sub(r"\]\([^)]*\)", "", heading)
        anchor = re.sub(r"[^\w\- ]", "", title.strip().lower()).replace(" ", "-")
        found.add(f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor)
        seen[anchor] += 1
    return found


def links(text: str) -> Iterator[tuple[int, str]]:
    """The line number and the destination of each link and image."""
    for number, line in enumerate(without_code_blocks(text).splitlines(), 1):
        prose = re.sub(r"`[^`]*`", "", line)
        for destination in re.findall(r"\]\(([^)\s]*)[^)]*\)", prose):
            yield number, destination
