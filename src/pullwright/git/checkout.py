"""Reading changes from the user's own checkout, which is never written to."""

import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path

from pullwright.domain.errors import GitError, UsageError
from pullwright.domain.limits import MAX_DIFF_BYTES
from pullwright.domain.patches import prefix_depth
from pullwright.domain.text import decode, encode, one_line, without_bom
from pullwright.git.change import Change, compare, too_large
from pullwright.git.command import Git
from pullwright.git.objects import Objects, Tree, borrow

_USUAL_DEFAULTS = ("main", "master", "trunk", "develop")
_MOST_MESSAGES = 100
_TOOL_FOLDERS = ("node_modules", "__pycache__/", ".pytest_cache/")
_SWITCHED_OFF = ("core.splitIndex", "core.fsmonitor", "core.untrackedCache", "core.safecrlf")
_PLAIN_INDEX_OPTIONS = (
    *(part for name in _SWITCHED_OFF for part in ("-c", f"{name}=false")),
    "-c",
    f"core.hooksPath={os.devnull}",
)


@dataclass(frozen=True)
class Checkout:
    """A git checkout on the user's machine, from which the change to review is read."""

    git: Git

    @classmethod
    def find(cls, folder: Path) -> "Checkout":
        """Return the checkout that contains a folder. Raises UsageError if there is none."""
        if not folder.is_dir():
            raise UsageError(f"{folder} is not a folder.", "Give -C a git checkout.")
        try:
            return cls(Git(Path(Git(folder).line("rev-parse", "--show-toplevel"))))
        except GitError as error:
            if "not a git repository" in error.cause or "must be run in a work tree" in error.cause:
                remedy = "Run this inside a git checkout, or name one with -C DIR."
                raise UsageError(f"{folder.resolve()} is not in a git checkout.", remedy) from None
            raise

    @property
    def root(self) -> Path:
        return self.git.folder

    def objects(self, scratch: Path) -> Objects:
        """Return a scratch repository in `scratch` that borrows this checkout's objects."""
        return borrow(self.git, scratch)

    def change(self, objects: Objects, target: str | None) -> Change:
        """Return the change that a target names: one commit, or a range `BASE..HEAD` from its merge base.

        With no target, it is the working tree against the commit at which it left the default branch.
        """
        if target is None:
            return self._working_change(objects, *self._branch_point())
        base: str | None
        if ends := re.fullmatch(r"(.*?)\.\.\.?(.*)", target):
            left, right = ends[1] or "HEAD", ends[2] or "HEAD"
            head = self._named_commit(right)
            base, label = self._merge_base(head, self._named_commit(left), names=(right, left)), target
        else:
            head = self._named_commit(target)
            base, label = self._parent(head), f"commit {head[:10]}"
        before, after = self._tree(objects, base), self._tree(objects, head)
        return Change(
            base=before,
            head=after,
            base_commit=base,
            head_commit=head,
            files=compare(before, after),
            label=label,
            description=self._messages(base, head),
            by_stranger=False,
            head_by_writer=False,
        )

    def uncommitted(self, objects: Objects) -> Change:
        """Return the working tree's changes against HEAD."""
        return self._working_change(objects, self._commit("HEAD"), "the working tree")

    def staged(self, objects: Objects, index: str | None) -> Change:
        """Return what the next commit would change. `index` is GIT_INDEX_FILE, which git sets for a hook."""
        source_index = self._git_path("index")
        # With `git commit --all` or paths, the commit is made from another index in the same folder.
        if index and (self.root / index).resolve().parent == source_index.resolve().parent:
            source_index = self.root / index
        git = self._with_own_index(objects, source_index)
        if git.line(*_PLAIN_INDEX_OPTIONS, "ls-files", "--unmerged"):
            raise UsageError("The index has conflicts.", "Resolve them, and stage the files with `git add`.")
        base = self._commit("HEAD")
        before, now = (
            self._tree(objects, base),
            objects.tree(git.line(*_PLAIN_INDEX_OPTIONS, "write-tree", "--missing-ok")),
        )
        return Change(
            base=before,
            head=now,
            base_commit=base,
            head_commit=None,
            files=compare(before, now),
            label="the staged files",
            rules=now,
            by_stranger=False,
            head_by_writer=False,
        )

    def pushed_range(self, old: str | None, new: str | None) -> str:
        """Return the range of commits that a push adds, given the remote branch's `old` and `new` tips.

        After a rebase or a merge, `old..new` would hold other people's work, so the whole branch is taken.
        """
        head = self._named_commit(new or "HEAD")
        refs = self._default_branch()
        base = self._merge_base(head, *refs, names=("the pushed commit", "the default branch"))
        if old and self._is_ancestor(old, head) and (base == head or self._is_ancestor(base, old)):
            base = old
        elif base == head and refs[0].startswith("refs/heads/"):
            cause = "The remote has no default branch yet to compare it with."
            raise UsageError(cause, "Review some commits by hand: pullwright review BASE..HEAD")
        return f"{base[:12]}..{head[:12]}"

    def default_branch_tree(self, objects: Objects) -> Tree:
        """Return the files at the default branch's tip. The remote's branch outranks the local one."""
        return self._tree(objects, self._commit(self._default_branch()[0]) if self._commit("HEAD") else None)

    def branch_or_commit(self, commit: str | None) -> str:
        """Return the ref of the branch that is checked out, or `commit` itself if that is not HEAD."""
        if commit and commit != self._commit("HEAD"):
            return commit
        return self.git.line_or_none("symbolic-ref", "--quiet", "HEAD") or "HEAD"

    def remote_url(self) -> str | None:
        return self.git.line_or_none("remote", "get-url", "--", self._remote() or "origin")

    def _is_ancestor(self, older: str, newer: str) -> bool:
        return self.git.line_or_none("merge-base", "--is-ancestor", "--end-of-options", older, newer) is not None

    def _working_change(self, objects: Objects, base: str | None, label: str) -> Change:
        before, now = self._tree(objects, base), self.working_tree(objects)
        messages = self._messages(base, self._commit("HEAD"))
        return Change(
            base=before,
            head=now,
            base_commit=base,
            head_commit=None,
            files=compare(before, now),
            label=label,
            description=messages,
            rules=now,
            by_stranger=False,
            head_by_writer=False,
        )

    def patched(self, objects: Objects, patch: bytes) -> Change:
        """Return the change that a patch makes to HEAD. A patch may be anyone's, so it counts as a stranger's."""
        if len(patch) > MAX_DIFF_BYTES:
            raise too_large()
        base = self._commit("HEAD")
        before = self._tree(objects, base)
        after = _apply(before, without_bom(patch)) if without_bom(patch).strip() else before
        return Change(
            base=before,
            head=after,
            base_commit=base,
            head_commit=None,
            files=compare(before, after),
            label="a patch on HEAD",
            by_stranger=True,
            head_by_writer=False,
        )

    def working_tree(self, objects: Objects) -> Tree:
        """Return the tree that `git add --all` would stage, built in an index and an object folder of our own."""
        git = self._with_own_index(objects, self._git_path("index"))
        environments = [f"/{marker.parent.name}" for marker in self.root.glob("*/pyvenv.cfg")]
        skipped = [f"--exclude={pattern}" for pattern in (*_TOOL_FOLDERS, *environments)]
        untracked = git.fields(*_PLAIN_INDEX_OPTIONS, "ls-files", "-z", "--others", "--exclude-standard", *skipped)
        git.run(*_PLAIN_INDEX_OPTIONS, "add", "--update")
        # A name that ends in a slash is another repository.
        names = encode("".join(f"{name}\0" for name in untracked if not name.endswith("/")))
        git.run(*_PLAIN_INDEX_OPTIONS, "update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names)
        return objects.tree(git.line(*_PLAIN_INDEX_OPTIONS, "write-tree", "--missing-ok"))

    def _with_own_index(self, objects: Objects, source_index: Path) -> Git:
        """Return git with a copy of an index and with our object folder, so that the checkout stays as it is."""
        index = objects.git.folder / "checkout-index"
        index.unlink(missing_ok=True)
        if source_index.exists():
            shutil.copy2(source_index, index)
        return self.git.with_env(GIT_INDEX_FILE=str(index), GIT_OBJECT_DIRECTORY=str(objects.git.folder / "objects"))

    def is_partial(self) -> bool:
        """Whether this is a partial clone, which fetches the content of files on demand."""
        return bool(self.git.line_or_none("config", "--get-regexp", r"^remote\..*\.promisor$"))

    def _git_path(self, name: str) -> Path:
        return self.root / self.git.line("rev-parse", "--git-path", name)

    def _tree(self, objects: Objects, commit: str | None) -> Tree:
        if commit and self.is_partial():
            # A partial clone fetches blobs on demand, which only the checkout itself can do.
            # Those that it cannot fetch are then `Tree.absent`.
            self.git.line_or_none("diff-tree", "-r", "--shortstat", objects.tree(None).id, commit)
        return objects.tree(commit)

    def _commit(self, revision: str) -> str | None:
        """Return the id of the commit that a revision names, or None."""
        oid = self.git.line_or_none("rev-parse", "--verify", "--quiet", "--end-of-options", revision)
        return oid and self.git.line_or_none("rev-parse", "--verify", "--quiet", f"{oid}^{{commit}}")

    def _named_commit(self, revision: str) -> str:
        """Return the id of the commit that the user named. Raises UsageError, with advice, if there is none."""
        if (commit := self._commit(revision)) and not commit.startswith("^"):
            return commit
        remedy = "A target is a commit, or BASE..HEAD. For a patch file, use --patch FILE."
        if self._commit(f"origin/{revision}"):
            remedy = f"Did you mean origin/{one_line(revision)}?"
        elif self.is_shallow():
            remedy = f"This clone is shallow. Fetch the rest: {self._fetch_command()}"
        raise UsageError(f'"{one_line(revision)}" is not a commit in this repository.', remedy)

    def _parent(self, commit: str) -> str | None:
        """Return a commit's first parent, or None for a root commit. Raises GitError if a shallow clone lacks it."""
        header = self.git.line("cat-file", "commit", commit).partition("\n\n")[0]
        parent = re.search(r"^parent (\w+)$", header, re.M)
        if parent and not self._commit(parent[1]):
            raise GitError(
                f"This clone is shallow and lacks the parent of {commit[:10]}.",
                f"Fetch it: git fetch --deepen=1 {shlex.quote(self._remote() or 'origin')}",
            )
        return parent[1] if parent else None

    def _merge_base(self, *commits: str, names: tuple[str, str]) -> str:
        """Return the merge base of some commits. `names` describe the two sides in the error if there is none."""
        if base := self.git.line_or_none("merge-base", *commits):
            return base
        between = " and ".join(names)
        if self.is_shallow():
            raise GitError(
                f"This clone is shallow and lacks the merge base of {between}.", f"Fetch it: {self._fetch_command()}"
            )
        raise UsageError(f"{between} share no history.", "Name a base that the head grew from: BASE..HEAD.")

    def _branch_point(self) -> tuple[str | None, str]:
        """Return the commit at which HEAD left the default branch, and a label for the change since then."""
        head = self._commit("HEAD")
        if head is None:
            return None, "the working tree"
        refs = self._default_branch()
        name = refs[0].split("/", 2)[2]
        return self._merge_base(head, *refs, names=("HEAD", name)), f"the working tree against {name}"

    def _default_branch(self) -> list[str]:
        """Return the default branch's refs, the remote's first. Only the first is returned if one is checked out."""
        known = self.git.line("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split("\n")
        remote = self._remote()
        remote_prefix = f"refs/remotes/{remote}/"
        named = (self.git.line_or_none("symbolic-ref", "--quiet", f"{remote_prefix}HEAD") or "").removeprefix(
            remote_prefix
        )
        current = self.git.line_or_none("symbolic-ref", "--quiet", "HEAD")
        for name in (named, *_USUAL_DEFAULTS, self.git.line_or_none("config", "init.defaultBranch")):
            if refs := [ref for ref in (f"{remote_prefix}{name}", f"refs/heads/{name}") if ref in known]:
                return refs[:1] if current in refs else refs
        branches = [ref for ref in known if ref.startswith("refs/heads/")]
        if len(branches) == 1 and not self.is_shallow():
            return branches
        remedy = "Name the base yourself: pullwright review BASE..HEAD"
        if remote:
            remedy = f"Fetch it: {self._fetch_command()} && git remote set-head {shlex.quote(remote)} --auto"
        raise GitError("The default branch is not in this clone, so there is no merge base.", remedy)

    def _messages(self, base: str | None, head: str | None) -> str:
        """Return the messages of the commits after `base` up to `head`, oldest first."""
        if head is None:
            return ""
        revisions = [head, f"^{base}"] if base else [head]
        options = ("--no-show-signature", f"--max-count={_MOST_MESSAGES}", "--reverse", "--format=%B")
        return self.git.line("log", *options, *revisions, "--").strip()

    def _remote(self) -> str | None:
        remotes = self.git.line("remote").split()
        return "origin" if "origin" in remotes else next(iter(remotes), None)

    def is_shallow(self) -> bool:
        return self.git.line("rev-parse", "--is-shallow-repository") == "true"

    def _fetch_command(self) -> str:
        """Return the command that fetches all branches with their full history, to show to the user."""
        remote = self._remote() or "origin"
        depth = ["--unshallow"] if self.is_shallow() else []
        return shlex.join(["git", "fetch", *depth, remote, f"+refs/heads/*:refs/remotes/{remote}/*"])


def _apply(tree: Tree, patch: bytes) -> Tree:
    """Return the tree that results from applying a patch. Raises UsageError if it does not apply."""
    git = tree.objects.git.with_env(GIT_INDEX_FILE=str(tree.objects.git.folder / "patch-index"))
    git.run("read-tree", tree.id)
    complaint = ""
    depth = prefix_depth(decode(patch), tree.entries)
    # Editors drop the last line feed, and Windows turns every one into CRLF, in patches too.
    if not patch.endswith(b"\n"):
        first_line = patch.partition(b"\n")[0]
        patch += b"\r\n" if first_line.endswith(b"\r") else b"\n"
    has_crlf_headers = re.search(rb"^\+\+\+ [^\n]*\r$", patch, re.MULTILINE)
    attempts = [patch.replace(b"\r\n", b"\n"), patch] if has_crlf_headers else [patch]
    for attempt in attempts:
        try:
            git.run("apply", "--cached", "--whitespace=nowarn", f"-p{depth}", stdin=attempt)
        except GitError as error:
            complaint = complaint or error.cause
        else:
            return tree.objects.tree(git.line("write-tree", "--missing-ok"))
    if depth > 1:
        raise UsageError(
            f"The patch, whose paths have a prefix of {depth} folders, does not apply to HEAD. {complaint}",
            "Make it again with `git diff --binary --src-prefix=a/ --dst-prefix=b/`.",
        )
    raise UsageError(
        f"The patch does not apply to HEAD. {complaint}",
        "Check out the commit that it was made from, or make it again with `git diff --binary`.",
    )
