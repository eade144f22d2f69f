"""Another author's GitHub."""

import json
import socket
import subprocess
from contextlib import contextmanager

from support.scenes import until
from support.tools import installed


@contextmanager
def emulator(folder, seed):
    """Yields its address."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "seed.json").write_text(json.dumps({"github": seed}))
    program = installed("services/bin/node"), installed("emulate/node_modules/.bin/emulate")
    options = f"start --service github --host 127.0.0.1 --port {port} --seed seed.json".split()

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([*program, *options], cwd=folder, stdout=subprocess.DEVNULL) as process:
        try:
            until(is_up)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
