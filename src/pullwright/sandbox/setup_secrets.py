"""Keeping the values of `setup_env` out of all output, and out of the files that set-up leaves behind."""

import base64
import mmap
import os
import re
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from pullwright.domain.secrets import REDACTED
from pullwright.domain.text import decode, encode

# A shorter value, such as `true`, would be found in every file.
SHORTEST_SECRET = 6
_TOKEN = re.compile(r"(?=.*\d)\S{12,}|\S{20,}")


class SetupSecrets:
    """Removes the values of `setup_env` from text and files.

    It recognises each value as it is, as the password in a URL, percent-encoded, and in base64.
    """

    def __init__(self, values: Iterable[str] = ()) -> None:
        forms = {form for value in values for secret in _secrets_in(value) for form in _forms_of(secret)}
        self._forms = sorted((form for form in forms if len(form) >= SHORTEST_SECRET), key=len, reverse=True)

    def redact(self, text: str) -> str:
        for form in self._forms:
            text = text.replace(decode(form), REDACTED)
        return text

    def erase_from(self, folder: Path) -> None:
        """Overwrite each value in the files below `folder`, and remove what has one in its name or link."""
        if not self._forms:
            return
        for parent, folders, files in os.walk(folder, topdown=False, onerror=_raise):
            for name in (*files, *folders):
                self._erase(Path(parent, name))

    def _erase(self, path: Path) -> None:
        """Overwrite the secrets in one file. If its name or link target holds one, delete it, or rename a folder."""
        status = path.lstat()
        names = os.fsencode(path.name) + b"\0" + (bytes(path.readlink()) if stat.S_ISLNK(status.st_mode) else b"")
        if stat.S_ISREG(status.st_mode) and status.st_size:
            path.chmod(status.st_mode | 0o600)
            with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
                for form in self._forms:
                    while (start := data.find(form, 0)) >= 0:
                        data[start : start + len(form)] = _filler(form)
        if any(form in names for form in self._forms):
            if stat.S_ISDIR(status.st_mode):
                path.rename(path.with_name(self.redact(path.name)))
            else:
                path.unlink()


def _filler(form: bytes) -> bytes:
    """Return harmless bytes of the same length as `form`, so that the rest of a binary file stays in its place."""
    return (b"y" if b"x" in form else b"x") * len(form)


def _raise(error: OSError) -> None:
    raise error


def _secrets_in(value: str) -> Iterator[str]:
    """Yield the parts of a value that may be secret: all of it, each line, and the credentials in its URLs."""
    yield from (value.strip().rstrip("/"), *(line.strip() for line in value.splitlines()))
    for address in re.findall(r"\w+://\S+", value):
        with suppress(ValueError):
            parts = urlsplit(address)
            # A token can also stand as the user's name, in the path or in the query.
            pieces = re.split(r"[/&=]", f"{parts.username or ''}/{parts.path}/{parts.query}")
            tokens = [part for part in pieces if _TOKEN.fullmatch(part)]
            for secret in (parts.password or parts.username or "", *tokens):
                yield from (secret, unquote(secret))


def _forms_of(secret: str) -> Iterator[bytes]:
    """Yield the encodings in which a secret may appear: plain, percent-encoded and base64."""
    if len(secret) < SHORTEST_SECRET:
        return
    data = encode(secret)
    yield from (data, encode(quote(data, safe="")), base64.b64encode(data))
    # Inside a longer text, such as `user:token`, it can start at any of three offsets.
    for offset in range(3):
        whole = data[offset:]
        yield base64.b64encode(whole[: len(whole) // 3 * 3])
