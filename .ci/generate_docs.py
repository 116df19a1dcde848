"""Writes the tool reference and the command-line reference from what the built programs print.

`cargo xtask test` builds those programs.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from pages import ROOT

REFERENCE = ROOT / "docs/reference"
HOST = ROOT / "target/debug/amiga-fleet-mcp"
RELAY = ROOT / "target/debug/mcpd-relay"
OS4RUN = ROOT / "target/amigaos/os4run"
DAEMON = ROOT / "target/amigaos/MCPd"

TOOLS_INTRODUCTION = """\
An MCP client calls these tools by name. From a shell, use `amiga-fleet-mcp call TOOL 'JSON'`. Every tool that works
on one machine also takes `target`, the name of a machine in the config."""

COMMAND_LINE_INTRODUCTION = """\
[Errors and exit codes](errors.md) lists what the programs return."""


def output_of(*command: str | Path) -> str:
    """Runs a program with an empty home, so that the user's config cannot change what it prints."""
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "PATH": os.defpath}
        result = subprocess.run(command, cwd=home, env=environment, check=True, stdout=subprocess.PIPE)
    return "\n".join(line.rstrip() for line in result.stdout.decode().strip().splitlines())


def page(title: str, source: str, parts: list[str]) -> str:
    return "\n\n".join([f"# {title}", f"Generated from `{source}` by `.ci/generate_docs.py`.", *parts]) + "\n"


def tool_pages() -> dict[Path, str]:
    source = "amiga-fleet-mcp --list-tools=markdown"
    namespaces: dict[str, dict[str, str]] = defaultdict(dict)
    for section in output_of(HOST, "--list-tools=markdown").split("\n## ")[1:]:
        tool = section.partition("\n")[0]
        namespaces[tool.partition("_")[0]][tool] = f"## {section.strip()}"

    pages = {}
    table = ["| Namespace | Tools |", "|---|---|"]
    for namespace, tools in sorted(namespaces.items()):
        parts = [f"{TOOLS_INTRODUCTION} The [index](README.md) lists all tools.", *tools.values()]
        pages[REFERENCE / "tools" / f"{namespace}.md"] = page(f"The {namespace} tools", source, parts)
        tool_links = ", ".join(f"[`{tool}`]({namespace}.md#{tool})" for tool in tools if tool != namespace)
        table.append(f"| [{namespace}]({namespace}.md) | {tool_links} |")
    pages[REFERENCE / "tools/README.md"] = page("Tool reference", source, [TOOLS_INTRODUCTION, "\n".join(table)])
    return pages


def help_section(heading: str, text: str) -> str:
    return f"{heading}\n\n```text\n{text}\n```"


def help_sections(program: Path) -> list[str]:
    """The help of a program, and that of each of its commands."""
    text = output_of(program, "--help")
    sections = [help_section(f"## {program.name}", text)]
    command_list = text.partition("\nCommands:\n")[2].partition("\n\n")[0]
    for command in re.findall(r"^  (\S+)", command_list, re.MULTILINE):
        if command != "help":
            sections.append(help_section(f"### {program.name} {command}", output_of(program, command, "--help")))
    return sections


def command_line_page() -> str:
    daemon = help_section("## MCPd", output_of(OS4RUN, "--root", "disk", DAEMON, "--help"))
    sections = [*help_sections(HOST), daemon, *help_sections(RELAY), *help_sections(OS4RUN)]
    return page("The command line", "--help", [COMMAND_LINE_INTRODUCTION, *sections])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if a page is out of date")
    arguments = parser.parse_args()

    pages = tool_pages() | {REFERENCE / "command-line.md": command_line_page()}
    outdated = [path for path, text in pages.items() if not path.exists() or path.read_text("utf-8") != text]
    obsolete = [path for path in (REFERENCE / "tools").glob("*.md") if path not in pages]
    if arguments.check:
        for path in outdated + obsolete:
            print(f"{path.relative_to(ROOT)} is out of date; run: python3 .ci/generate_docs.py")
        return 1 if outdated or obsolete else 0
    for path in outdated:
        path.write_text(pages[path], "utf-8")
    for path in obsolete:
        path.unlink()
    print(f"Wrote {len(outdated)} of {len(pages)} pages, and removed {len(obsolete)}.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
