"""A private certificate authority."""

import os
from pathlib import Path

from daemons import Sandbox, hand_over, system_program
from processes import run


class Authority:
    """Its own certificate, and one that it has issued for the name localhost and for no address."""

    def __init__(self, sandbox: Sandbox) -> None:
        folder = sandbox.folder("tls")
        self.root, root_key = folder / "ca.crt", folder / "ca.key"
        self.certificate, self.key = folder / "server.crt", folder / "server.key"
        issue(self.root, root_key, "-subj", f"/CN={folder.name}")
        extensions = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
        signer = ["-CA", str(self.root), "-CAkey", str(root_key)]
        issue(self.certificate, self.key, "-subj", "/CN=localhost", *extensions, *signer)
        hand_over(self.key).chmod(0o600)

    def verify_full(self) -> str:
        return f"?sslmode=verify-full&sslrootcert={self.root}"


def issue(certificate: Path, key: Path, *options: str) -> None:
    new = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2"]
    run([system_program("openssl"), *new, "-out", str(certificate), "-keyout", str(key), *options], os.environ)
    hand_over(certificate)
