"""What the scans for credentials and conflict markers block, and what they allow."""

import json

import pytest

# Built from parts, so that no scanner takes this file for a leak.
TOKEN = "ghp_" + "a1B2c3D4e5F6" * 3
OTHER_TOKEN = "ghp_" + "z9Y8x7W6v5U4" * 3
GOOGLE_KEY = "AIza" + "SyB1c2D" * 5
CONFLICT = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"
LINES = "".join(f"line {number}\n" for number in range(30))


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
