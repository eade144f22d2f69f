"""The stand-ins for GitHub and for a model behave as the other tests rely on."""

import socket

import pytest

from support.github import APP_TOKEN


@pytest.mark.parametrize("rest", ["Content-Length: 40\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\n9\r\n{"])
def test_the_stand_ins_ignore_a_request_whose_client_was_killed(github, model, rest):
    for url, path in ((github.url, "/api/graphql"), (model.url, "/v1/messages")):
        with socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2]))) as client:
            client.sendall(f"POST {path} HTTP/1.1\r\nAuthorization: Bearer {APP_TOKEN}\r\n{rest}".encode())
            client.shutdown(socket.SHUT_WR)
            assert client.recv(100) == b""
    assert (github.requests, model.heard) == ([], [])
