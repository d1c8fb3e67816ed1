"""The slow checks, and the paths whose change makes each worth running. They are git pathspecs: `*` crosses folders."""

import re
from dataclasses import dataclass
from pathlib import Path

CHECKS = Path("scripts/checks")
CONNECTIONS = ["*/connection.rs", "*/pool.rs", "*/tx.rs", "*/db/activity.rs", "*/db/listener.rs"]
IMAGES = [".dockerignore", "Dockerfile", "docker-compose.yml"]
LAB_TOOLS = ["labs/bin", "labs/env", "labs/lib.sh", "agent/script.yml", "agent-config/*.yml"]


@dataclass(frozen=True)
class Rehearsal:
    name: str
    command: str
    paths: list[str]
    #: It tries the last commit, not the working tree.
    needs_commit: bool = False


def with_imports(script: str) -> list[str]:
    """A check's file, and those of the checks that it imports."""
    found = [CHECKS / script]
    for path in found:
        imported = (
            CHECKS / f"{name}.py" for name in re.findall(r"^(?:from|import) (\w+)", path.read_text(), re.MULTILINE)
        )
        found += [module for module in imported if module.exists() and module not in found]
    return [str(path) for path in found]


def check(name: str, paths: list[str], through: str = "") -> Rehearsal:
    script = f"{name.replace('-', '_')}.py"
    return Rehearsal(name, f"{through} python3 {CHECKS / script}".strip(), [*with_imports(script), *paths])


def page(name: str, path: Path, paths: list[str]) -> Rehearsal:
    """It also follows the files that the page quotes, and those that its solution edits."""
    quoted = re.findall(r"^ *```.* from=(\S+)", path.read_text(), re.MULTILINE)
    patches = "".join(patch.read_text() for patch in path.parent.glob("*.patch"))
    quoted = [file for file in quoted if f"--- /dev/null\n+++ b/{file}\n" not in patches]
    edited = re.findall(r"^--- a/(?!labs/work/)(\S+)", patches, re.MULTILINE)
    command = f"python3 {CHECKS / 'labs.py'} {name.removeprefix('lab-')}"
    return Rehearsal(name, command, [*with_imports("labs.py"), *LAB_TOOLS, *quoted, *edited, *paths])


def rehearsals() -> list[Rehearsal]:
    """The labs and the install come last, because they leave the build stale."""
    semantic = ["embedder", "scripts/with-semantic", "*/semantic/*", "*/semantic.*"]
    writes = ["*/dispatch/write.rs", "*/approvals/apply.rs", "*/outbox/*", "*/background.rs"]
    roles = ["*/migrations/*", "*grants*.sql", "*/owner.rs", "*/runtime_role.rs", "*/db/role_*", "*/strangers.rs"]
    proxies = ["deploy", "*/http.rs", "*/limits/address.rs"]
    labs = sorted(Path("labs").glob("[0-9][0-9]-*"))
    example = {"10": ["examples/library"]}
    return [
        Rehearsal(
            "semantic",
            "make test-semantic",
            [*semantic, "*/tools/*_by_meaning.rs", "*/tools/*similar*", "*/tools/nearest.rs"],
        ),
        check("compose", [*IMAGES, "Cargo.toml", "*/health.rs", "*/kept_key.rs", "*/setup.rs"]),
        check(
            "compose-semantic",
            [*IMAGES, "docker-compose.semantic.yml", *semantic],
            "TICKETS_EMBEDDER_PORT=0 scripts/with-semantic",
        ),
        check(
            "make-demo", ["scripts/demo", "scripts/install-mail", "*/mailbox/*", "agent/script.yml", "agent/*/work*"]
        ),
        check("faults", [*CONNECTIONS, *writes]),
        check("deploy", [*CONNECTIONS, *roles, *proxies, "*/replica.rs", "docs/guides/running.md"]),
        page(
            "readme",
            Path("README.md"),
            ["README.md", "Makefile", "scripts/run", "scripts/checks/readme.sh", "*/welcome.rs"],
        ),
        *(page(f"lab-{lab.name[:2]}", lab / "README.md", [str(lab), *example.get(lab.name[:2], [])]) for lab in labs),
        Rehearsal(
            "install",
            "scripts/check-install",
            ["scripts/check-install", "*Cargo.toml", "*/build.rs", "examples/library/src"],
            needs_commit=True,
        ),
    ]
