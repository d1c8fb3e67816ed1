"""Follows the Dockerfile's last stage in a bare Debian root, and runs commands there as its containers would.

It needs debootstrap, and root or sudo. TICKETS_IMAGE_DIR moves the roots out of .tools/image.
"""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from daemons import system_program
from processes import ROOT

Service = dict[str, Any]

DOCKERFILE = (ROOT / "Dockerfile").read_text()
FOLDER = Path(os.environ.get("TICKETS_IMAGE_DIR") or ROOT / ".tools/image").absolute()
AS_ROOT = [] if os.geteuid() == 0 else ["sudo"]
DOCKERS_OWN = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/"}


def as_root(*command: str | Path, stdin: str = "") -> None:
    subprocess.run([*AS_ROOT, *command], input=stdin, text=True, stdout=subprocess.DEVNULL, check=True)


def built_programs() -> Path:
    """The folder in TICKETS_IMAGE_PROGRAMS, or else what the Dockerfile's own cargo command builds."""
    if given := os.environ.get("TICKETS_IMAGE_PROGRAMS"):
        return Path(given).absolute()
    (build,) = re.findall(r"cargo build [^\\\n&]*", DOCKERFILE)
    subprocess.run(build.split(), cwd=ROOT, check=True)
    return ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release"


def bare_debian(base_image: str) -> Path:
    """Made once, and kept."""
    if not (named := re.fullmatch(r"debian:(\w+)-slim", base_image)):
        raise SystemExit(f"FAILED: debootstrap cannot stand in for {base_image}")
    root, draft = FOLDER / named[1], FOLDER / "draft"
    if not root.exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        as_root("rm", "-rf", "--one-file-system", draft)
        as_root(system_program("debootstrap"), "--variant=minbase", named[1], draft)
        draft.rename(root)
    return root


class Image:
    """`programs` stands in for the build stage. Each of `hosts` is a name for this machine."""

    def __init__(self, programs: Path, hosts: Sequence[str]) -> None:
        self.root, self.volumes = FOLDER / "run/root", FOLDER / "run/volumes"
        self.user, self.env = "0:0", dict(DOCKERS_OWN)
        self.defaults: dict[str, list[str]] = {"ENTRYPOINT": [], "CMD": []}
        stage = DOCKERFILE.replace("\\\n", " ").rpartition("\nFROM ")[2]
        base, *lines = [line for line in stage.splitlines() if line.strip() and not line.startswith("#")]
        debian = bare_debian(base)
        as_root("rm", "-rf", "--one-file-system", self.root.parent)
        self.volumes.mkdir(parents=True)
        as_root("cp", "-a", debian, self.root)
        as_root("tee", self.root / "etc/hosts", stdin=f"127.0.0.1 localhost {' '.join(hosts)}\n")
        for line in lines:
            self.follow(line, programs)

    def follow(self, line: str, programs: Path) -> None:
        instruction, _, rest = line.partition(" ")
        match instruction, shlex.split(rest):
            case "COPY", ["--from=build", *sources, target] if target.endswith("/"):
                as_root("cp", *(programs / Path(source).name for source in sources), f"{self.root}{target}")
            case "RUN", _:
                as_root(*self.inside(self.env, ["sh", "-c", rest]))
            case "USER", [user]:
                self.user = user
            case "ENV", pairs:
                self.env |= dict(pair.split("=", 1) for pair in pairs)
            case "ENTRYPOINT" | "CMD", _:
                self.defaults[instruction] = json.loads(rest)
            case "EXPOSE" | "LABEL", _:
                pass
            case _:
                raise SystemExit(f"FAILED: this check cannot follow the Dockerfile's line: {line}")

    def inside(self, env: Mapping[str, str], command: Sequence[str]) -> list[str]:
        chroot = [system_program("chroot"), f"--userspec={self.user}", str(self.root)]
        return [*chroot, "/usr/bin/env", "-i", *(f"{name}={value}" for name, value in env.items()), *command]

    def volume(self, volume: dict[str, Any]) -> str:
        """A new named volume starts as a copy of the image's folder, with its owner."""
        if volume["type"] == "bind":
            return str(volume["source"])
        folder = self.volumes / volume["source"]
        if not folder.exists():
            as_root("cp", "-a", f"{self.root}{volume['target']}", folder)
        return str(folder)

    def container(self, service: Service, env: Mapping[str, str], command: Sequence[str]) -> list[str]:
        """A command line that runs `command` with the service's mounts. They are private, so they end with it."""
        root = str(self.root)
        steps = [["mount", "--bind", root, root], ["mount", "-t", "proc", "proc", f"{root}/proc"]]
        steps += [["mount", "-t", "tmpfs", "tmpfs", root + path] for path in service.get("tmpfs", [])]
        for volume in service.get("volumes", []):
            target, access = root + volume["target"], "ro" if volume.get("read_only") else "rw"
            steps += [["mkdir", "-p", target], ["mount", "--bind", "-o", access, self.volume(volume), target]]
        if service.get("read_only"):
            steps.append(["mount", "-o", "remount,bind,ro", root])
        steps.append(["exec", "setpriv", "--no-new-privs", *self.inside(env, command)])
        return [*AS_ROOT, system_program("unshare"), "--mount", "sh", "-ec", "\n".join(map(shlex.join, steps))]
