"""Keeps the tests on this machine, whatever default address a library may have."""

import ipaddress
import socket

# Nothing listens here. The programs that tests start send all that is not for loopback to this proxy.
_NOWHERE = "http://127.0.0.1:9"
ENVIRON = {
    **dict.fromkeys(("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"), _NOWHERE),
    **dict.fromkeys(("no_proxy", "NO_PROXY"), "127.0.0.1,localhost"),
    # The clouds' credential chains end at a metadata address, which some of them ask past any proxy.
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
    "GCE_METADATA_HOST": "127.0.0.1:9",
    "GCE_METADATA_IP": "127.0.0.1:9",
    "AZURE_TOKEN_CREDENTIALS": "AzureCliCredential",
}
attempts = []


def refuse_other_hosts(event, arguments):
    """An audit hook. It also records each attempt, since a library may swallow the error."""
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    if not _is_this_machine(host.decode() if isinstance(host, bytes) else host):
        attempts.append(host)
        raise socket.gaierror(f"A test may not reach {host}.")


def _is_this_machine(host):
    try:
        return ipaddress.ip_address(host).is_loopback or ipaddress.ip_address(host).is_unspecified
    except ValueError:
        return host in (None, "", "localhost")
