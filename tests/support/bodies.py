"""Reading a request's body in a stand-in, whose clients the tests kill at any moment."""

from contextlib import suppress

from markdown_it import MarkdownIt


def whole_body(handler):
    """None if the client went away before its end. A real server does not act on such a request."""
    with suppress(ConnectionError, ValueError):
        if handler.headers.get("Transfer-Encoding") != "chunked":
            return _exactly(handler.rfile, int(handler.headers.get("Content-Length", 0)))
        chunks = []
        while not chunks or chunks[-1]:
            chunks.append(_exactly(handler.rfile, int(handler.rfile.readline(), 16) + 2)[:-2])
        return b"".join(chunks)
    return None


def _exactly(stream, size):
    data = stream.read(size)
    if len(data) < size:
        raise ConnectionError
    return data


def fences(markdown):
    return [(token.info, token.content) for token in MarkdownIt().parse(markdown) if token.type == "fence"]
