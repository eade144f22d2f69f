"""The clouds' sign-ins, as stand-ins: a check of AWS's signature, and issuers of tokens that expire."""

import hashlib
import hmac
import json
import re
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, quote

from support.bodies import whole_body
from support.model_server import Refuse

AWS_LOGIN = {
    "AWS_ACCESS_KEY_ID": "planted-access-key",
    "AWS_SECRET_ACCESS_KEY": "planted-aws-secret",
    "AWS_SESSION_TOKEN": "planted-session-token",
    "AWS_REGION": "eu-west-1",
}
_SIGNED = re.compile(r"AWS4-HMAC-SHA256 Credential=([^/]+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)")


def needs_headers(expected):
    """A check for the model server. An expected value of None means that the header must be absent."""

    def check(_path, headers, _data):
        return None if all(headers[name] == value for name, value in expected.items()) else Refuse(401, "Bad key")

    return check


def needs_signature(service, secret=AWS_LOGIN["AWS_SECRET_ACCESS_KEY"]):
    """A check that works out Signature Version 4 again, from AWS's description of it and with no AWS library."""

    def check(target, headers, data):
        key_id, scope, names, signature = _SIGNED.fullmatch(headers["Authorization"]).groups()
        path, _, query = target.partition("?")
        lines = [f"{name}:{' '.join(headers[name].split())}" for name in names.split(";")]
        request = "\n".join(["POST", quote(path), query, *lines, "", names, hashlib.sha256(data).hexdigest()])
        text = "\n".join(
            ["AWS4-HMAC-SHA256", headers["X-Amz-Date"], scope, hashlib.sha256(request.encode()).hexdigest()]
        )
        key = f"AWS4{secret}".encode()
        for part in (headers["X-Amz-Date"][:8], AWS_LOGIN["AWS_REGION"], service, "aws4_request", text):
            key = hmac.digest(key, part.encode(), "sha256")
        seen = key_id, headers["X-Amz-Security-Token"], signature
        if seen == (AWS_LOGIN["AWS_ACCESS_KEY_ID"], AWS_LOGIN["AWS_SESSION_TOKEN"], key.hex()):
            return None
        # As AWS does, it repeats the request, with the session's token in it.
        token = f"x-amz-security-token:{headers['X-Amz-Security-Token']}"
        return Refuse(403, body={"message": f"The request signature we calculated does not match. {token}"})

    return check


class TokenIssuer:
    """Trades a workflow's OIDC token for a cloud's. The first that it issues expires after one request."""

    def __init__(self):
        self.issued, self.used, self.scopes, self.refuses = [], [], set(), False
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Issuing)
        self._server.owner = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def issue(self, form):
        if self.refuses or form["subject_token"] != "oidc-token":
            return 400, {"error": "invalid_grant", "error_description": "The audience does not match."}
        self.scopes.add(form["scope"])
        self.issued.append(f"planted-cloud-token-{len(self.issued)}")
        life_s = 3600 if self.issued[1:] else 1
        return 200, {"access_token": self.issued[-1], "expires_in": life_s, "expires_on": int(time.time()) + life_s}

    def check(self, _path, headers, _data):
        token = headers["Authorization"].removeprefix("Bearer ")
        has_expired = token == self.issued[0] and token in self.used
        self.used.append(token)
        return Refuse(401, "The token has expired") if has_expired or token not in self.issued else None

    def google_login(self, folder):
        """The variables that google-github-actions/auth leaves."""
        (folder / "oidc").write_text("oidc-token")
        credentials = {
            "type": "external_account",
            "audience": "//iam.googleapis.com/locations/global/pools/github",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": self.url,
            "credential_source": {"file": str(folder / "oidc")},
        }
        (folder / "google.json").write_text(json.dumps(credentials))
        return {"GOOGLE_APPLICATION_CREDENTIALS": str(folder / "google.json"), "GOOGLE_CLOUD_PROJECT": "shop"}

    def azure_login(self, folder, path):
        """A signed-in `az`, which is what azure/login leaves."""
        (folder / "az").write_text(
            f"""#!{sys.executable} -S
import json, sys, urllib.request
form = "subject_token=oidc-token&scope=" + sys.argv[sys.argv.index("--resource") + 1]
token = json.load(urllib.request.urlopen("{self.url}", form.encode()))
print(json.dumps({{"accessToken": token["access_token"], "expires_on": token["expires_on"]}}))
"""
        )
        (folder / "az").chmod(0o755)
        return {"PATH": f"{folder}:{path}"}


class _Issuing(BaseHTTPRequestHandler):
    def do_POST(self):
        status, answer = self.server.owner.issue(dict(parse_qsl(whole_body(self).decode())))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def log_message(self, *_):
        pass
