"""Lets a lab edit this checkout, and undoes it. A copy at another path would be built from nothing."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from processes import AGENT_BINARY, BINARY, ROOT

WORK = ROOT / "labs/work"


def sources() -> dict[Path, bytes]:
    """What git does not ignore, less the prose, which no lab edits."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", ":!labs", ":!*.md"]
    paths = [ROOT / name for name in subprocess.check_output(command, cwd=ROOT, text=True).split("\0")]
    return {path: path.read_bytes() for path in paths if path.is_file()}


@contextmanager
def restored() -> Iterator[None]:
    """Afterwards the sources, the binaries and the learner's labs/work/ are as they were."""
    if not Path(BINARY).exists() or not Path(AGENT_BINARY).exists():
        subprocess.run(["make", "build"], cwd=ROOT, check=True)
    before = sources()
    kept = Path(mkdtemp(prefix="before-lab-", dir=Path(BINARY).parent))
    binaries = {Path(binary): Path(shutil.copy2(binary, kept)) for binary in [BINARY, AGENT_BINARY]}
    WORK.mkdir(exist_ok=True)
    shutil.move(WORK, kept / "work")
    try:
        yield
    finally:
        after = sources()
        for path in after.keys() - before.keys():
            path.unlink()
        for path, content in before.items():
            if after.get(path) != content:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
        for binary, copy in binaries.items():
            copy.replace(binary)
        shutil.rmtree(WORK, ignore_errors=True)
        shutil.move(kept / "work", WORK)
        shutil.rmtree(kept)
