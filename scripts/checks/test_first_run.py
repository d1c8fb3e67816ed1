"""What a new user meets before any Rust runs: the installer, on made-up machines, the checkout, and the labs' shell."""

import shutil
import subprocess
import unittest
from pathlib import Path
from tempfile import TemporaryDirectory

from processes import ROOT

INSTALLER = (ROOT / "scripts/install-postgres").read_text()


class Machine(unittest.TestCase):
    """Its PATH holds stand-ins, which note what they were asked, and little else."""

    def setUp(self) -> None:
        self.home = Path(self.enterContext(TemporaryDirectory()))
        self.bin, self.log = self.home / "bin", self.home / "log"
        self.log.touch()
        self.program("sudo", '"$@"')
        for name in ["bash", "cat", "dirname", "env", "grep", "mkdir", "sed"]:
            (self.bin / name).symlink_to(shutil.which(name) or name)

    def program(self, name: str, script: str = "") -> None:
        (self.bin / name).parent.mkdir(parents=True, exist_ok=True)
        (self.bin / name).write_text(f'#!/bin/sh\necho "{name} $*" >>"{self.log}"\n{script}\n')
        (self.bin / name).chmod(0o755)

    def bash(self, script: str) -> subprocess.CompletedProcess[str]:
        env = {"PATH": f"{self.bin}:{self.bin}/later", "HOME": str(self.home), "LAB_DATA_DIR": str(self.home)}
        return subprocess.run(["bash", "-c", script], env=env, cwd=ROOT, capture_output=True, text=True, check=False)


class Installer(Machine):
    def install(self) -> subprocess.CompletedProcess[str]:
        """It is kept from finding this machine's own PostgreSQL."""
        return self.bash(INSTALLER.replace("/bin/initdb", "/nowhere/initdb"))

    def postgres(self, *names: str) -> None:
        for name in names:
            self.program(name, "echo 'pg_ctl (PostgreSQL) 18.1'")

    def apt_offers(self, version: str) -> None:
        self.program("apt-get")
        self.program("apt-cache", f"printf 'postgresql:\\n  Installed: (none)\\n  Candidate: {version}\\n'")

    def test_client_programs_are_no_server_and_hide_none(self) -> None:
        self.postgres("initdb", "pg_ctl")
        self.assertIn("Could not install", self.install().stderr)
        self.postgres("later/initdb", "later/pg_ctl", "later/postgres")
        self.assertEqual(self.install().returncode, 0)

    def test_only_a_recent_package_is_installed(self) -> None:
        self.apt_offers("14+238")
        self.assertIn("apt.postgresql.org.sh", self.install().stderr)
        self.program("micromamba")
        self.install()
        self.assertNotIn("apt-get install", self.log.read_text())
        self.assertIn("micromamba create", self.log.read_text())
        self.apt_offers("16+257build1.1")
        self.install()
        self.assertIn("apt-get install", self.log.read_text())


class Labs(Machine):
    def test_an_earlier_labs_folder_gives_way_only_to_an_agent_that_it_lacks(self) -> None:
        self.program("lab")
        script = f"source labs/env; PATH={self.bin}; export TICKETS_AGENTS_DIR=labs/04-break-the-agent/start;"
        script += 'lab up helper; echo "1 $TICKETS_AGENTS_DIR"; lab up; echo "2 $TICKETS_AGENTS_DIR"'
        self.assertEqual(self.bash(script).stdout, "1 labs/04-break-the-agent/start\n2 \n")


class Checkout(unittest.TestCase):
    def test_windows_gets_the_same_bytes(self) -> None:
        folders = []
        for converts in ["false", "true"]:
            folders.append(self.enterContext(TemporaryDirectory()))
            git = ["git", "-c", f"core.autocrlf={converts}", "checkout-index", "--all", f"--prefix={folders[-1]}/"]
            subprocess.run(git, cwd=ROOT, check=True)
        self.assertEqual(subprocess.run(["diff", "-rq", *folders], capture_output=True, check=False).stdout[:500], b"")


if __name__ == "__main__":
    unittest.main()
