"""An authorization server on loopback that signs everyone in as the same person."""

import base64
import hashlib
import json
import secrets
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

EMAIL = "sam@example.com"
KEY = rsa.generate_private_key(public_exponent=65537, key_size=2048)


def token(issuer: str, audience: str, scope: str, algorithm: str = "RS256") -> str:
    person = {"email": EMAIL, "email_verified": True, "groups": ["support"]}
    claims = {"iss": issuer, "aud": audience, "exp": int(time.time()) + 300, "scope": scope, **person}
    return jwt.encode(claims, KEY, algorithm, headers={"kid": "only"})


@contextmanager
def issuer() -> Iterator[str]:
    requests: dict[str, dict[str, str]] = {}

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            address = urlsplit(self.path)
            if address.path == "/.well-known/oauth-authorization-server":
                endpoints = {f"{name}_endpoint": f"{url}/{name}" for name in ["authorization", "token", "registration"]}
                abilities = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
                self.reply(200, {"issuer": url, "jwks_uri": f"{url}/keys", **endpoints, **abilities})
            elif address.path == "/keys":
                public = jwt.algorithms.RSAAlgorithm.to_jwk(KEY.public_key(), as_dict=True)
                self.reply(200, {"keys": [{**public, "kid": "only"}]})
            elif address.path == "/authorization":
                code = secrets.token_urlsafe()
                asked = requests[code] = dict(parse_qsl(address.query))
                self.reply(302, {}, f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}")
            else:
                self.reply(404, {})

        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["Content-Length"])).decode()
            if self.path == "/registration":
                self.reply(201, {**json.loads(body), "client_id": "sdk", "token_endpoint_auth_method": "none"})
                return
            form = dict(parse_qsl(body))
            asked = requests.pop(form["code"])
            proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
            if proof.decode().rstrip("=") != asked["code_challenge"]:
                self.reply(400, {"error": "invalid_grant"})
                return
            # The audience and scope are the client's own, so they are right only if it read the server's metadata.
            self.reply(200, {"access_token": token(url, form["resource"], asked["scope"]), "token_type": "Bearer"})

        def reply(self, status: int, document: Mapping[str, object], location: str = "") -> None:
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            if location:
                self.send_header("Location", location)
            self.end_headers()
            self.wfile.write(json.dumps(document).encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield url
        server.shutdown()
