"""Odd files, patches and addresses, and what the credential and conflict scans let pass."""

import json

import pytest

from pullwright.domain.configuration.schema import Config
from pullwright.domain.diff import Hunk, replace_lines, reverse_hunks
from pullwright.domain.pulls import PullRef, names_a_pull, parse_pull
from pullwright.git.checkout import Checkout
from pullwright.llm.tool_use import tree_tools
from pullwright.review.excerpts import shown_code
from pullwright.threads.fixes import FixRefused
from pullwright.threads.workbench import Workbench
from support.github import REPOSITORY
from support.model_server import Say, agent
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST

# Built from parts, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
OTHER_TOKEN = "ghp_" + "z9Y8x7W6v5U4" * 3
GOOGLE_KEY = "AIza" + "SyB1c2D" * 5
CONFLICT = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
SCRIPT = "# Déploiement\r\nWrite-Host 'start'\r\n"
LEAKY_SCRIPT = f"{SCRIPT}$token = '{TOKEN}'\r\n"
LONG_LINE = "DATA = '" + "x" * 888 + "END'"
LINES = "".join(f"line {number}\n" for number in range(30))


def utf16(text, order="le"):
    return f"\ufeff{text}".encode(f"utf-16-{order}")


@pytest.fixture
def scanned(repo, review):
    """Review one commit on top of `base`, with no model."""

    def scanned(files, base=None):
        for version in ({"README": "Hello\n", **(base or {})}, files):
            repo.write(version).git("add", "--all", "--force")
            repo.commit()
        return review("HEAD", "--no-model")

    return scanned


@pytest.fixture
def tree_of(repo, tmp_path):
    """Commit files, and return that commit's tree."""
    with Checkout.find(repo.path).objects(tmp_path / "objects") as objects:
        yield lambda files: objects.tree(repo.commit(files))


@pytest.fixture
def bench_of(tree_of):
    def bench_of(files):
        tree = tree_of(files)
        return Workbench(
            start=tree, commit="", rules=tree, config=Config(), config_paths=(), testbed=None, now=0, powers=None
        )

    return bench_of


def use(bench, name, **arguments):
    tool = next(tool for tool in bench.tools() if tool.name == name)
    return tool.run(tool.arguments(**arguments))


def tool_results(run, repo, model, *calls):
    model.script("reply", agent(Say(calls=list(calls)), Say("Done.")))
    assert run("ask", "-C", repo.path, "What is here?").code == 0
    return model.heard[-1].results


def remove_object(repo, path):
    oid = repo.git("rev-parse", f"HEAD:{path}")
    (repo.path / ".git/objects" / oid[:2] / oid[2:]).unlink()


# UTF-16


@pytest.mark.parametrize("name", ["deploy.ps1", "settings.reg"])
@pytest.mark.parametrize("order", ["le", "be"])
@pytest.mark.parametrize("before", [None, utf16(SCRIPT), SCRIPT.encode("utf-8-sig")], ids=["new", "utf16", "utf8"])
def test_a_token_in_a_utf16_file_is_found_on_its_line(scanned, name, order, before):
    ran = scanned({name: utf16(LEAKY_SCRIPT, order)}, base=before and {name: before})

    assert (ran.code, ran.finding["path"], ran.finding["line"]) == (1, name, 3)
    assert ran.files[name]["reviewed"]
    assert TOKEN not in ran.out


def test_a_model_reads_utf16_as_text_without_its_token(repo, review, model, without_tests):
    model.reviews()
    repo.commit({"deploy.ps1": utf16(SCRIPT)})
    repo.commit({"deploy.ps1": utf16(LEAKY_SCRIPT)})

    review("HEAD")

    assert "3+|$token = '[redacted]'" in model.heard[0].text
    assert "\u2400" not in model.heard[0].text


def test_tools_read_and_search_utf16(repo, run, model, without_tests):
    repo.commit({"deploy.ps1": utf16(LEAKY_SCRIPT), "bare.ps1": "a\n".encode("utf-16-le")})

    read, found, blame, bare = tool_results(
        run,
        repo,
        model,
        ("read_file", {"path": "deploy.ps1"}),
        ("search", {"pattern": "token"}),
        ("git_history", {"what": "blame", "path": "deploy.ps1"}),
        ("read_file", {"path": "bare.ps1"}),
    )

    assert "1 |# Déploiement\n" in read
    assert "deploy.ps1:3: $token = '[redacted]'" in found
    assert "only UTF-8" in blame
    assert "not text" in bare


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("deploy.ps1", LEAKY_SCRIPT.encode("utf-16-le")),
        ("deploy.ps1", LEAKY_SCRIPT.encode("utf-32")),
        ("notes.txt", LEAKY_SCRIPT.encode("utf-32")),
        ("install.sh", b"\xff\xfe\nrm -r data\n#\0\n"),
    ],
    ids=["no mark", "utf32 source", "utf32 text", "shell behind a mark"],
)
def test_text_that_cannot_be_decoded_counts_as_unread(scanned, name, data):
    ran = scanned({name: data})

    assert (ran.code, ran.files[name]["reason"]) == (3, "not readable as text; save it as UTF-8")


def test_a_deleted_utf16_file_is_read(scanned):
    assert scanned({"deploy.ps1": None}, base={"deploy.ps1": utf16(SCRIPT)}).files["deploy.ps1"]["reviewed"]


def test_a_mark_alone_does_not_hide_plain_text(scanned):
    assert scanned({"env.txt": b"\xff\xfe\n" + TOKEN.encode()}, base={"env.txt": utf16(SCRIPT)}).finding["line"] == 2


def test_a_new_encoding_alone_adds_no_line(scanned):
    ran = scanned({"deploy.ps1": LEAKY_SCRIPT}, base={"deploy.ps1": utf16(LEAKY_SCRIPT)})

    assert (ran.findings, ran.files["deploy.ps1"]["reason"]) == ([], "only its encoding changed")


@pytest.mark.parametrize("order", ["le", "be"])
def test_our_edits_keep_a_file_in_utf16(order):
    old, new = utf16("a\r\nb\r\n", order), utf16("a\r\né\r\n", order)

    assert replace_lines(old, 2, 2, ["é"]) == new
    assert reverse_hunks(old, new, [Hunk(old_start=2, new_start=2, heading="", lines=("-b\r", "+é\r"))]) == old


def test_a_finding_in_utf16_is_not_posted_inline(github, open_pull, post):
    """GitHub shows no diff for such a file, and refuses a review that comments on its lines."""
    pull = open_pull({"deploy.ps1": utf16(LEAKY_SCRIPT)})

    assert post(pull, "--no-model").code == 1
    assert pull.comments == []
    assert "deploy.ps1" in pull.reviews[-1]["body"]


def test_a_fix_does_not_rewrite_utf16(bench_of):
    bench = bench_of({"deploy.ps1": utf16(SCRIPT)})

    with pytest.raises(FixRefused, match="UTF-16"):
        use(bench, "edit_file", path="deploy.ps1", old="start", new="go")


# Build folders


def package(**fields):
    return json.dumps(fields)


@pytest.mark.parametrize(
    ("path", "base"),
    [
        ("src/build/core.py", {}),
        ("src/build/core.py", {".gitignore": "build/\n", "pyproject.toml": ""}),
        ("build/release.sh", {"build/test.sh": "true\n"}),
        ("build/release.sh", {"build/test.sh": "true\n", ".gitignore": "build/*.log\n"}),
        ("build/release.sh", {"build/test.sh": "true\n", ".gitignore": "build/\n"}),
        ("packages/build/src/x.ts", {"packages/build/package.json": package(main="dist/x.js")}),
        ("build/run.js", {"package.json": package(main="lib/a.js", scripts={"build": "node build/run.js"})}),
        ("dist/index.js", {"package.json": package(main="dist/index.js")}),
        ("dist/index.js", {"package.json": "[1]", "tsconfig.json": '{\n// "outDir": "dist"\n}'}),
    ],
)
def test_source_in_a_build_folder_is_read(scanned, path, base):
    assert scanned({path: "x = 1\n"}, base).files[path]["reviewed"]


@pytest.mark.parametrize(
    "base",
    [
        {"web/tsconfig.json": '{"compilerOptions": {"outDir": "./dist"}} // Comment'},
        {"web/package.json": package(main="dist/app.js", scripts={"build": "rollup -c"})},
        {"web/dist/app.js": "0\n", "web/dist/app.js.map": "{}"},
        {"web/package.json": "{}", ".gitignore": "dist\n"},
        {"web/package.json": "{}", "web/.gitignore": "/dist/\n"},
    ],
)
def test_build_output_is_ignored(scanned, base):
    assert scanned({"web/dist/app.js": "1\n"}, base).files["web/dist/app.js"]["reason"] == "ignored: build output"


def test_a_change_cannot_declare_its_own_build_output(scanned):
    ran = scanned({"dist/app.js": "1\n", "dist/app.js.map": "{}", "tsconfig.json": '{"outDir": "dist"}'})

    assert ran.files["dist/app.js"]["reviewed"]


# Conflict markers


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("guide.md", f"Git writes:\n\n```text\n{CONFLICT}```\n"),
        ("guide.md", f"\ufeff~~~\n{CONFLICT}~~~".replace("\n", "\r\n")),
        ("guide.mdx", f"<details>\n````md\n```\n{CONFLICT}```\n````\n</details>\n"),
        ("guide.adoc", f"[source]\n----\n{CONFLICT}----\n"),
        ("guide.org", f"#+BEGIN_SRC diff\n{CONFLICT}#+END_SRC\n"),
    ],
)
def test_a_conflict_in_a_code_fence_is_an_example(scanned, name, text):
    assert scanned({name: text}).findings == []


def test_the_fence_may_be_older_than_the_change(scanned):
    ran = scanned({"a.md": f"```\n{LINES}{CONFLICT}{LINES}```\n"}, base={"a.md": f"```\n{LINES}{LINES}```\n"})

    assert ran.findings == []


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("guide.md", f"```\ncode\n```\n{CONFLICT}```\ncode\n```\n"),
        ("guide.md", f"```\n{CONFLICT}"),
        ("guide.md", "```\n<<<<<<< ours\na\n```\n=======\nb\n```\n>>>>>>> theirs\n```\n"),
        ("code.py", f"```\n{CONFLICT}```\n"),
    ],
)
def test_a_real_conflict_blocks(scanned, name, text):
    ran = scanned({name: text})

    assert (ran.code, ran.finding["found_by"]) == (1, "conflict scan")


def test_ignored_paths_may_hold_a_conflict_but_no_credential(scanned):
    files = {"fixtures/merge.txt": CONFLICT, "fixtures/env": TOKEN, "uv.lock": CONFLICT}

    ran = scanned(files, base={".pullwright.yml": "ignore_paths: [fixtures/]"})

    assert [finding["path"] for finding in ran.findings] == ["fixtures/env", "uv.lock"]


# Credentials

FIREBASE = f'const config = {{\n  apiKey: "{GOOGLE_KEY}",\n  authDomain: "shop.firebaseapp.com",\n}};\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("firebase.js", FIREBASE),
        ("config.json", json.dumps({"appId": "1:123:web:abc", "apiKey": GOOGLE_KEY})),
        (".env", f"VITE_FIREBASE_API_KEY={GOOGLE_KEY}\n"),
        ("app/google-services.json", json.dumps({"current_key": GOOGLE_KEY})),
    ],
)
def test_a_public_firebase_key_does_not_block(scanned, name, text):
    ran = scanned({name: text})

    assert (ran.code, ran.finding["severity"]) == (0, "low")


def test_a_firebase_key_is_known_by_lines_that_did_not_change(scanned):
    assert scanned({"a.js": FIREBASE}, base={"a.js": FIREBASE.replace(GOOGLE_KEY, "")}).code == 0


@pytest.mark.parametrize(
    "text",
    [
        f'KEY = "{GOOGLE_KEY}"\n',
        FIREBASE.replace("apiKey", "geminiApiKey"),
        FIREBASE.replace(GOOGLE_KEY, "") + f'const maps = {{ apiKey: "{GOOGLE_KEY}" }};\n',
        FIREBASE.replace(GOOGLE_KEY, TOKEN),
    ],
)
def test_other_keys_still_block(scanned, text):
    assert scanned({"a.js": text}).code == 1


def test_the_base_excuses_a_path(scanned):
    ran = scanned({"samples/env": TOKEN, "env": TOKEN}, {".pullwright.yml": "credentials: {ignore_paths: [samples/]}"})

    assert ran.finding["path"] == "env"


def test_the_base_excuses_one_value_in_one_file(repo, scanned):
    finding = scanned({"env": TOKEN}).finding
    assert f'add `"{finding["id"]}"` to `credentials.allow`' in finding["body"]
    base = {"env": None, ".pullwright.yml": f'credentials: {{allow: ["{finding["id"]}"]}}'}

    ran = scanned({"env": f"{TOKEN}\n{OTHER_TOKEN}\n{TOKEN}\n", "other": TOKEN}, base)

    assert [(finding["path"], finding["line"]) for finding in ran.findings] == [("env", 2), ("other", 1)]


def test_a_change_cannot_excuse_itself(scanned):
    ran = scanned({"env": f"{TOKEN} # gitleaks:allow\n", ".pullwright.yml": "credentials: {ignore_paths: [env]}"})

    assert (ran.code, ran.finding["id"]) == (1, "484d7d818b")


def test_a_credential_in_place_of_its_id_is_refused_and_not_shown(scanned):
    ran = scanned({"a.py": "a\n"}, base={".pullwright.yml": f"credentials:\n  allow: [{TOKEN}]"})

    assert ran.code == 2
    assert "the id of a finding" in ran.err
    assert TOKEN not in ran.err


# Patches

EDITS = {
    "new": {"src/deep/new.py": CONFLICT},
    "odd names": {"my docs/é a.txt": CONFLICT, "a/b.py": "b\n"},
    "edit": {"src/a.py": LINES + CONFLICT, "top.py": "t\n"},
    "move": {"src/a.py": None, "lib/a.py": LINES + CONFLICT},
}


@pytest.mark.parametrize("files", EDITS.values(), ids=EDITS)
@pytest.mark.parametrize(
    "command", ["diff --no-prefix", "-c diff.mnemonicPrefix=true diff", "diff --src-prefix=x/old/ --dst-prefix=x/new/"]
)
def test_a_patch_with_any_prefix(repo, review, tmp_path, command, files):
    repo.commit({"src/a.py": LINES, "a.py": LINES + "other\n"})
    repo.write(files).git("add", "-A")
    (tmp_path / "x.patch").write_text(repo.git(*command.split(), "--cached"))

    ran = review("--patch", tmp_path / "x.patch", "--no-model")

    if "x/old/" in command and files is EDITS["move"]:
        # Git cannot apply a rename under a prefix of several folders.
        assert "prefix of 2 folders" in ran.err
    else:
        assert set(ran.files) == {path for path, text in files.items() if text}


@pytest.mark.parametrize("name", ["src/new.py", "b/src/new.py"])
def test_a_plain_patch_of_a_new_file(repo, review, tmp_path, name):
    repo.commit({"a.py": "a\n"})
    (tmp_path / "x.patch").write_text(f"--- /dev/null\n+++ {name}\n@@ -0,0 +1 @@\n+x\n")

    assert list(review("--patch", tmp_path / "x.patch", "--no-model").files) == ["src/new.py"]


def test_a_patch_with_mixed_prefixes_is_refused(repo, review, tmp_path):
    repo.commit({"src/a.py": "a\n", "src/b.py": "b\n"})
    repo.write({"src/a.py": "c\n", "src/b.py": "d\n"})
    (tmp_path / "x.patch").write_text(f"{repo.git('diff', 'src/a.py')}\n{repo.git('diff', '--no-prefix', 'src/b.py')}")

    ran = review("--patch", tmp_path / "x.patch", "--no-model")

    assert ran.code == 2
    assert "have a prefix" in ran.err


# Long lines


def test_an_agent_sees_the_cut_and_can_read_the_rest(repo, run, model, without_tests):
    repo.commit({"data.py": f"a = 1\n{LONG_LINE}\n"})

    read, found, rest, written = tool_results(
        run,
        repo,
        model,
        ("read_file", {"path": "data.py"}),
        ("search", {"pattern": "DATA"}),
        ("read_file", {"path": "data.py", "start_line": 2, "start_column": 501}),
        ("write_file", {"path": "data.py", "content": f"a = 2\n{LONG_LINE[:500]}\n"}),
    )

    assert all(words in read for words in ("[… this line has 400 more characters]", "start_column=501"))
    assert all(words in found for words in ("[… this line has 700 more characters]", "start_column=201"))
    assert f"2 |{LONG_LINE[500:]}\n" in rest
    assert "line 2 has 900 characters" in written


def test_tools_say_how_to_get_the_next_page(tree_of):
    tree = tree_of({"a.txt": "x\n" * 250, "b.txt": "y" * 5000})

    assert "start_line=201" in tree_tools.read_file(tree, tree_tools.ReadFile(path="a.txt"))
    assert "start_line" not in tree_tools.read_file(tree, tree_tools.ReadFile(path="a.txt", start_line=201))
    assert "start_column=2501" in tree_tools.read_file(tree, tree_tools.ReadFile(path="b.txt", start_column=501))
    assert "skip=60" in tree_tools.search(tree, tree_tools.Search(pattern="x"))
    assert tree_tools.search(tree, tree_tools.Search(pattern="x", skip=249)) == "a.txt:250: x"


def test_an_excerpt_marks_its_cut():
    assert shown_code([LONG_LINE]).endswith("[… this line has 500 more characters]")


SETTINGS = f"a = 1\n{LONG_LINE}\nb = '{'y' * 300}'\ntoken = '{TOKEN}'\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (LONG_LINE, LONG_LINE[:500]),
        (LONG_LINE, LONG_LINE[:500].lower() + "'"),
        (LONG_LINE, LONG_LINE[:500] + "[… this line has 400 more characters]"),
        ("y" * 300 + "'", "y" * 195),
        (TOKEN, "[redacted]"),
    ],
    ids=["cut", "cut and edited", "marked", "cut by search", "redacted"],
)
def test_a_write_cannot_lose_what_was_not_shown(bench_of, old, new):
    bench = bench_of({"a.py": SETTINGS})

    with pytest.raises(FixRefused, match="Use edit_file"):
        use(bench, "write_file", path="a.py", content=SETTINGS.replace(old, new))
    assert bench.tree is bench.start


def test_edits_around_what_was_not_shown(bench_of):
    bench = bench_of({"a.py": SETTINGS})
    expected = SETTINGS.replace(f"'{TOKEN}'", "None")

    with pytest.raises(FixRefused, match="mark of a cut line"):
        use(bench, "edit_file", path="a.py", old="a = 1", new="c = 'x[… this line has 400 more characters]")
    assert "Leave out" in use(bench, "edit_file", path="a.py", old="token = '[redacted]'", new="")
    use(bench, "write_file", path="a.py", content=expected)
    use(bench, "edit_file", path="a.py", old="DATA =", new="ROWS =")

    assert bench.tree.text("a.py") == expected.replace("DATA", "ROWS")


# Addresses


@pytest.mark.parametrize(
    "path", ["api/v3/repos/{}/pulls/1", "api/v3/repos/{}/pulls/1/files", "{}/pull/1/files", "{}/pull/1/commits"]
)
def test_other_addresses_review_the_same_pull_request(github, open_pull, run, path):
    pull = open_pull()

    ran = run("review", f"{github.url}/{path.format(REPOSITORY)}", "--no-model", "--format", "json")

    assert ran.json["head"] == pull.head


@pytest.mark.parametrize(
    ("target", "server"),
    [
        ("https://api.github.com/repos/o/r/pulls/1", "https://github.com"),
        ("api.github.com/repos/o/r/pulls/1/commits?page=2", "https://github.com"),
        ("ghe.example.com/api/v3/repos/o/r/pulls/1", "https://ghe.example.com"),
        ("ghe.example.com/o/r/pull/1/files", "https://ghe.example.com"),
    ],
)
def test_api_addresses(target, server):
    assert names_a_pull(target)
    assert parse_pull(target, server) == PullRef("o/r", 1)


def test_an_api_address_on_another_host_is_refused(github, run):
    ran = run("review", "https://elsewhere.invalid/api/v3/repos/octo/shop/pulls/1")

    assert (ran.code, github.requests) == (2, [])
    assert "is on elsewhere.invalid" in ran.err


# Absent objects


@pytest.fixture
def incomplete(repo):
    """A repository that lacks the content of a file which its last commit does not touch."""
    repo.commit({"cart.py": CART, "tests/test_cart.py": CART_TESTS, "tests/test_empty.py": EMPTY_CART_TEST})
    repo.commit({"big.bin": "large\n"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    repo.git("update-index", "--skip-worktree", "big.bin")
    repo.write({"big.bin": None})
    remove_object(repo, "big.bin")
    return repo


def test_tests_run_without_an_absent_file(incomplete, review, sandbox):
    assert review("HEAD", "--no-model").finding["evidence"] == "reproduced"


def test_a_working_tree_and_a_patch_need_no_absent_file(incomplete, review, tmp_path, without_tests):
    (tmp_path / "x.patch").write_text(incomplete.write({"cart.py": CONFLICT}).git("diff"))

    assert review("--no-model").finding["path"] == "cart.py"
    assert review("--patch", tmp_path / "x.patch", "--no-model").finding["path"] == "cart.py"


def test_tools_go_on_without_an_absent_file(incomplete, run, model, sandbox):
    read, nothing, bad, written, listed = tool_results(
        run,
        incomplete,
        model,
        ("read_file", {"path": "big.bin"}),
        ("search", {"pattern": "nowhere"}),
        ("search", {"pattern": "("}),
        ("write_file", {"path": "new.py", "content": "x\n"}),
        ("run_command", {"command": "ls"}),
    )

    assert "lacks the content of big.bin" in read
    assert "No match." in nothing
    assert "Failed" in bad
    assert "Wrote new.py" in written
    assert "cart.py\nnew.py" in listed
    assert "big.bin" not in listed


def test_a_tree_lists_its_absent_files(incomplete, tmp_path):
    checkout = Checkout.find(incomplete.path)
    with checkout.objects(tmp_path / "objects") as objects:
        assert checkout.change(objects, "HEAD").head.absent == ("big.bin",)


def test_an_absent_file_in_the_change_is_named(incomplete, review):
    ran = review("HEAD~1", "--no-model")

    assert ran.code == 2
    assert "lacks the content of big.bin" in ran.err


def test_an_absent_config_is_not_taken_for_an_empty_one(repo, review):
    repo.commit({".pullwright.yml": "gate: {fail_on: [low]}"})
    repo.commit({"a.py": "a\n"})
    remove_object(repo, ".pullwright.yml")

    assert "lacks the content of .pullwright.yml" in review("HEAD", "--no-model").err
