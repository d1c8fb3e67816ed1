"""Checks the workspace's shape: no import cycles or broken links, a gate that knows no helpdesk, a short example."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path

from imports import Crate, import_problems
from links import link_problems

GATE, STORED_NAMES = Path("gate"), Path("gate/base/src/compat.rs")
HELPDESK_WORD = re.compile("ticket|helpdesk|tkt", re.IGNORECASE)
EXAMPLE, MOST_EXAMPLE_LINES = Path("examples/library"), 400


def crates() -> Iterator[Crate]:
    command = [os.environ.get("CARGO", "cargo"), "metadata", "--no-deps", "--format-version", "1"]
    for package in json.loads(subprocess.check_output(command))["packages"]:
        # A package's library is its root, or else its program.
        roots = [
            target
            for target in package["targets"]
            if not {"test", "bench", "example", "custom-build"} & {*target["kind"]}
        ]
        root = min(roots, key=lambda target: "bin" in target["kind"])
        yield Crate(Path(os.path.relpath(root["src_path"])), root["name"].replace("-", "_"))


def files(folder: Path) -> list[Path]:
    """Those that git does not ignore."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", str(folder)]
    return [Path(name) for name in subprocess.check_output(command, text=True).split("\0") if Path(name).is_file()]


def gate_problems() -> Iterator[str]:
    for path in files(GATE):
        # Line 0 is the file's name.
        for number, line in enumerate([str(path), *path.read_text(errors="replace").split("\n")]):
            if path != STORED_NAMES and (word := HELPDESK_WORD.search(line)):
                yield f"{path}:{number}: the gate must not say {word[0]!r}. Released stored names go in {STORED_NAMES}"


def example_problems() -> Iterator[str]:
    code = [path for path in files(EXAMPLE) if path.suffix in (".rs", ".sql") and EXAMPLE / "tests" not in path.parents]
    lines = sum(len(path.read_text().splitlines()) for path in code)
    if lines > MOST_EXAMPLE_LINES:
        yield f"{EXAMPLE} has {lines} lines of Rust and SQL outside its tests, and may have {MOST_EXAMPLE_LINES}"


def main() -> None:
    os.chdir(Path(__file__).resolve().parents[2])
    problems = [problem for crate in crates() for problem in import_problems(crate)]
    problems += [problem for page in files(Path()) if page.suffix == ".md" for problem in link_problems(page)]
    if problems := [*problems, *gate_problems(), *example_problems()]:
        raise SystemExit("\n".join(problems))


if __name__ == "__main__":
    main()
