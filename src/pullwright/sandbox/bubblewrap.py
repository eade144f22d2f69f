"""The bubblewrap back end, and the self-test that checks that it really confines commands on this machine."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pullwright.domain.text import decode, one_line
from pullwright.sandbox.backend import Mount, NoSandbox

HOST_NAME = "sandbox"
# PostgreSQL and other programs refuse to run as root, so root appears as an ordinary user.
USER_ID, GROUP_ID = os.getuid() or 1000, os.getgid() or 1000
SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store")
# /etc holds credentials too, so it is given piece by piece.
_ETC_PATTERNS = (
    "alternatives ca-certificates crypto-policies fonts groovy java* ld.so.* localtime maven/logging maven/m2.conf "
    "mime.types nsswitch.conf os-release php php.d php.ini pki/ca-trust pki/tls/certs pki/tls/cert.pem protocols "
    "python3* services "
    "ssl/cert.pem ssl/certs ssl/openssl.cnf timezone"
)
_NO_SANDBOX_HINT = "To run the change's code with no sandbox at all, pass --sandbox none."
_USER_NAMESPACES_HINT = (
    "Allow user namespaces. On Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0. "
    "In Docker: --security-opt seccomp=unconfined --security-opt apparmor=unconfined "
    "--security-opt systempaths=unconfined, and on an Ubuntu 24.04 host that sysctl too, set on the host."
)


@dataclass(frozen=True)
class Bubblewrap:
    """The back end that confines commands with `bwrap`. `options` are extra flags that work on this machine."""

    program: str
    options: tuple[str, ...]
    confines = True

    def argv(self, command: str, *, mounts: Sequence[Mount], cwd: Path, network: bool) -> list[str]:
        """Return the `bwrap` command line that runs `command` with only the system's folders and `mounts` visible.

        Start it with a clean environment, because bwrap's own stays readable in /proc/1/environ.
        """
        argv = [self.program, "--unshare-all", "--unshare-user", "--cap-drop", "ALL", *self.options]
        argv += ["--die-with-parent", "--new-session", "--hostname", HOST_NAME, "--proc", "/proc", "--dev", "/dev"]
        argv += ["--uid", str(USER_ID), "--gid", str(GROUP_ID)]
        if network:
            argv += ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
        outermost_first = sorted(dict.fromkeys([*_system_mounts(), *mounts]), key=lambda mount: len(mount.target.parts))
        for mount in outermost_first:
            argv += _mount_arguments(mount)
        return [*argv, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", str(cwd), "/bin/sh", "-c", command]


def find_sandbox() -> Bubblewrap:
    """Find bubblewrap and check that it works here. Raises NoSandbox, with the reason and the remedy."""
    if sys.platform != "linux":
        raise NoSandbox("the sandbox needs Linux", _NO_SANDBOX_HINT)
    program = shutil.which("bwrap")
    if program is None:
        raise NoSandbox(
            "bubblewrap is not installed", f"Install it: {install_command('bubblewrap')}. {_NO_SANDBOX_HINT}"
        )
    try:
        usage = subprocess.run([program, "--help"], capture_output=True, timeout=30, check=False).stdout
        sandbox = Bubblewrap(program, ("--disable-userns",) if b"--disable-userns" in usage else ())
        if sandbox.options and _self_test(sandbox):
            # That option needs a writable /proc/sys, which many containers lack.
            sandbox = Bubblewrap(program, ())
        elif sandbox.options:
            return sandbox
        problem = _self_test(sandbox)
    except (OSError, subprocess.TimeoutExpired) as error:
        problem = one_line(str(error))
    if problem:
        raise NoSandbox(f"the sandbox does not work here ({problem})", f"{_USER_NAMESPACES_HINT} {_NO_SANDBOX_HINT}")
    return sandbox


def in_system_folders(path: Path) -> bool:
    """Whether a path lies in one of the system folders that every command sees."""
    return any(path.is_relative_to(folder) for folder in SYSTEM_FOLDERS)


def _self_test(sandbox: Bubblewrap) -> str | None:
    """Check that a sandboxed command cannot see our files, network or processes. Return the problem, or None."""
    marker = secrets.token_hex(8)
    with tempfile.NamedTemporaryFile() as planted, socket.create_server(("127.0.0.1", 0)) as listener:
        script = (
            'test -e "$PLANTED" && echo "a file outside is visible";'
            f'grep -qi ":{listener.getsockname()[1]:04x} " /proc/net/tcp && echo "the network is visible";'
            f'test "$(readlink /proc/self/ns/pid)" = "{Path("/proc/self/ns/pid").readlink()}" '
            '&& echo "other processes are visible";'
            f'test -w /usr && echo "/usr is writable"; echo {marker}'
        )
        argv = sandbox.argv(script, mounts=(), cwd=Path("/"), network=False)
        env = {"PATH": os.defpath, "PLANTED": planted.name}
        result = subprocess.run(argv, env=env, capture_output=True, timeout=30, check=False)
    if decode(result.stdout).strip() == marker:
        return None
    return one_line(decode(result.stderr or result.stdout).replace(marker, "")) or "it ran nothing"


def _system_mounts() -> list[Mount]:
    """List the read-only mounts that every command gets: the system folders and the harmless parts of /etc."""
    mounts = []
    for folder in map(Path, SYSTEM_FOLDERS):
        if folder.is_symlink():
            mounts.append(Mount(source=folder.readlink(), target=folder, kind="link"))
        elif folder.is_dir():
            mounts.append(Mount(source=folder, target=folder))
    in_etc = (path for pattern in _ETC_PATTERNS.split() for path in Path("/etc").glob(pattern) if path.exists())
    return [*mounts, *(Mount(source=path, target=path) for path in in_etc)]


def _mount_arguments(mount: Mount) -> list[str]:
    flag = {"read": "--ro-bind", "write": "--bind", "link": "--symlink"}[mount.kind]
    return [flag, str(mount.source), str(mount.target)]


def install_command(package: str) -> str:
    """Return the command that installs a system package on this machine."""
    for manager, verb in (("dnf", "install"), ("pacman", "-S"), ("zypper", "install"), ("apk", "add")):
        if shutil.which(manager):
            return f"sudo {manager} {verb} {package}"
    return f"sudo apt-get install {package}"
