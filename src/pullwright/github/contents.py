"""Reading one file of a repository through the API."""

import base64
from urllib.parse import quote

from pullwright.domain.errors import LimitError, NotFound
from pullwright.github.client import Client


def read_file(client: Client, repository: str, path: str, *, branch: str) -> bytes | None:
    """Return a file's content, or None if there is no such file. An empty `branch` stands for the default one."""
    try:
        file = client.get(f"/repos/{repository}/contents/{quote(path)}", **({"ref": branch} if branch else {}))
    except NotFound:
        return None
    if not isinstance(file, dict) or "content" not in file:
        return None
    # GitHub sends no content for a file of more than 1 MB, which must not be mistaken for an empty one.
    if file.get("encoding") == "none":
        raise LimitError(f"{path} in {repository} is larger than 1 MB.", "Shorten it.")
    return base64.b64decode(file["content"] or "")
