"""A harmless `.git` for tests to see: one commit, the nearest tag, and no history, remote, hook or credential."""

from pathlib import Path

from pullwright.domain.limits import MIB
from pullwright.domain.text import decode, encode
from pullwright.git.objects import SUBMODULE, Objects, Tree

# A larger tree is copied without its files' content, which `git status` and `git describe` do not need.
_MOST_CONTENT_BYTES = 20 * MIB
_PERSON = "Pullwright <sandbox@example.invalid> 1700000000 +0000"


def nearest_tag(objects: Objects, commit: str | None) -> str | None:
    """Return the most recent tag that the commit descends from, or None."""
    return objects.source.line_or_none("describe", "--tags", "--abbrev=0", commit) if commit else None


def make_replica(tree: Tree, tag: str | None, folder: Path) -> None:
    """Write a git repository whose only commit holds `tree`, and carries `tag` if one is given.

    The objects go to `folder`/objects, and the rest of the git folder to `folder`/git.
    """
    git = tree.objects.git
    for part in ("objects/pack", "git/objects/info", "git/refs"):
        (folder / part).mkdir(parents=True)

    def write(kind: str, text: str) -> str:
        return decode(git.run("hash-object", "-w", "--literally", "-t", kind, "--stdin", stdin=encode(text))).strip()

    root = git.line("rev-parse", f"{tree.id}^{{tree}}")
    commit = write("commit", f"tree {root}\nauthor {_PERSON}\ncommitter {_PERSON}\n\nThe version under test\n")
    refs = {"refs/heads/main": commit}
    if tag:
        refs[f"refs/tags/{tag}"] = write("tag", f"object {commit}\ntype commit\ntag {tag}\ntagger {_PERSON}\n\n{tag}\n")
    folders = (line.split()[1:3] for line in git.fields("ls-tree", "-r", "-d", "-z", root))
    oids = [*refs.values(), root, *(oid for kind, oid in folders if kind == "tree")]
    files = [entry for entry in tree.entries.values() if entry.mode != SUBMODULE and not entry.is_absent]
    if sum(entry.size for entry in files) <= _MOST_CONTENT_BYTES:
        oids += (entry.oid for entry in files)
    listing = encode("".join(f"{oid}\n" for oid in oids))
    git.run(
        "pack-objects", "--quiet", "--window=0", "--compression=0", str(folder / "objects/pack/pack"), stdin=listing
    )
    git.with_env(GIT_INDEX_FILE=str(folder / "git/index")).run("read-tree", root)
    sha256 = "\trepositoryformatversion = 1\n[extensions]\n\tobjectformat = sha256\n" if len(root) == 64 else ""
    (folder / "git/config").write_text(f"[core]\n\tbare = false\n{sha256}")
    (folder / "git/HEAD").write_text("ref: refs/heads/main\n")
    (folder / "git/packed-refs").write_bytes(encode("".join(f"{oid} {name}\n" for name, oid in refs.items())))
