"""Reads a Markdown page as steps, and compares what it quotes with the real thing."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

PARTS = [
    "Objective",
    "Concept",
    "Architecture before",
    "Exercise",
    "Run it",
    "Observe",
    "Break it",
    "Why it failed",
    "Architecture after",
    "What you learned",
]
TOKEN = re.compile(
    r"^ *(?P<fence>`{3,})(?P<info>[^\n`]*)\n(?P<body>.*?)^ *(?P=fence)$"
    r"|^## (?P<heading>[^\n]+)"
    r"|^<!-- solution -->$",
    re.MULTILINE | re.DOTALL,
)
GAP = re.compile(r"(//|#|--)? ?…")


class Mismatch(Exception):
    """The page says something that is not so."""


@dataclass
class Block:
    """A fenced block, or the solution mark, whose language is `solution`."""

    line: int
    part: str
    language: str
    marks: list[str]
    body: str
    output: str | None = None

    @property
    def is_run(self) -> bool:
        return self.language == "sh" and self.marks in ([], ["fails"])

    @property
    def source(self) -> str | None:
        return next((mark.removeprefix("from=") for mark in self.marks if mark.startswith("from=")), None)

    @property
    def is_exempt(self) -> bool:
        return self.language == "mermaid" or self.marks == ["skip" if self.language == "sh" else "unchecked"]


@dataclass
class Page:
    parts: list[str]
    blocks: list[Block]


def read_page(path: Path) -> Page:
    text, page, command_end = path.read_text(), Page([], []), None
    for token in TOKEN.finditer(text):
        if token["heading"]:
            page.parts.append(token["heading"])
            continue
        language, *marks = (token["info"].split() or ["text"]) if token["fence"] else ["solution"]
        body = textwrap.dedent(token["body"] or "")
        follows_command = command_end is not None and not text[command_end : token.start()].strip()
        if language == "text" and not marks and follows_command:
            page.blocks[-1].output = body
            continue
        line = text.count("\n", 0, token.start()) + 1
        page.blocks.append(Block(line, page.parts[-1] if page.parts else "", language, marks, body))
        command_end = token.end() if page.blocks[-1].is_run else None
    return page


def require_lab_shape(page: Page) -> None:
    if page.parts != PARTS:
        raise Mismatch(f"the parts are {page.parts}, and must be {PARTS}")
    for part in ["Architecture before", "Architecture after"]:
        if not any(block.part == part and block.language == "mermaid" for block in page.blocks):
            raise Mismatch(f"{part} needs a Mermaid diagram")
    if [block.part for block in page.blocks if block.language == "solution"] != ["Exercise"]:
        raise Mismatch("<!-- solution --> must stand once, in Exercise")


def lines(text: str) -> list[str]:
    """Without empty lines or indentation, and with each run of spaces as one."""
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def pattern(quoted_line: str) -> str:
    return ".*".join(re.escape(piece.strip()) for piece in quoted_line.split("…"))


def require_output(quoted: str, output: str) -> None:
    """Each quoted line occurs within a line of the output, in order."""
    remaining = iter(lines(output))
    for line in lines(quoted):
        if line != "…" and not any(re.search(pattern(line), printed) for printed in remaining):
            raise Mismatch(f"the output lacks this line, or has it out of order: {line}\n--- output\n{output}")


def require_excerpt(quoted: str, path: Path) -> None:
    """The quoted lines stand together in the file, except where an ellipsis skips some."""
    if not path.is_file():
        raise Mismatch(f"there is no {path}")
    text, start, passage = "\n".join(lines(path.read_text())), 0, []
    for line in [*lines(quoted), "…"]:
        if not GAP.fullmatch(line):
            passage.append(line)
        elif passage:
            found = re.compile("^" + "\n".join(map(pattern, passage)) + "$", re.MULTILINE).search(text, start)
            if not found:
                raise Mismatch(f"{path} lacks this passage, or has it out of order:\n" + "\n".join(passage))
            start, passage = found.end(), []
