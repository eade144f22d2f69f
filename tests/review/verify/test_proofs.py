"""Claims are checked by our code: quotes against the file, and tests in the sandbox."""

import json

import pytest

from support.model_server import Say, call, claim, grade, grades, report, verdict
from support.repos import CART, CART_TESTS, CART_WITHOUT_GUARD, EMPTY_CART_TEST
from support.scenes import until
from support.tools import need

pytestmark = pytest.mark.usefixtures("sandbox")
PROOF = {"proof_path": "tests/test_proof.py", "proof_code": EMPTY_CART_TEST}
FIX = "    return total(prices) / len(prices) if prices else 0"


@pytest.mark.parametrize("name", ["anthropic:claude-sonnet-5", "openai:local"])
def test_a_finding_is_proven_and_replayed_in_both_wire_formats(cart, review, run, model, name):
    looks = [
        ("read_file", {"path": "cart.py", "side": "base"}),
        ("list_files", {}),
        ("search", {"pattern": r"average\(\[", "path": "tests"}),
        ("run_command", {"command": "python3 -c 'import cart; print(cart.total([20, 22]))'"}),
        ("run_tests", {"paths": ["tests/test_cart.py"]}),
    ]
    found = claim(line=99, replacement=FIX, proof_path=PROOF["proof_path"])
    model.reviews(report(found, summary="Drops a guard."))
    model.script("grades", Say(calls=looks), call("try_proof", **PROOF), None)

    ran = review("HEAD", "--model", name)

    read, listed, searched, commanded, tested, tried = model.of("grades")[-1].results
    assert "6 |    if not prices:" in read
    assert listed == "cart.py\ntests/"
    assert searched == "tests/test_cart.py:9:     assert average([2, 4]) == 3"
    assert (commanded, tested) == ("42\n[exit 0]", "2 ran, 0 failed [exit 0]")
    assert tried.startswith("Reproduced.")
    finding = ran.finding
    assert [finding[key] for key in ("line", "end_line", "evidence", "suggestion")] == [6, 6, "reproduced", FIX]
    assert finding["proof"]["verdict"] == "Fails on the head and passes on the base and with the replacement."
    assert [ran.json[key] for key in ("gate", "score", "model", "summary")] == ["tripped", 0.9, name, "Drops a guard."]
    assert "the project's tests, with its dependencies" in model.of("grades")[0].last
    assert ran.json["cost_usd"] == (pytest.approx(model.bill(), abs=1e-6) if "claude" in name else None)

    assert run("replay", finding["id"], "-C", cart.path).code == 1
    assert run("replay", finding["id"], "-C", cart.write({"cart.py": CART}).path).code == 0


@pytest.mark.parametrize(
    "code",
    [
        "def test_it():\n    assert False\n",
        "import cart\ndef test_it():\n    assert cart.total([1]) == 2\n",
        "def test_it(:\n",
        "x = 1\n",
        "def test_it():\n    assert 'if not prices' in open('cart.py').read()\n",
        "import inspect, cart\ndef test_it():\n    assert 'if not' in inspect.getsource(cart.average)\n",
        "import cart\ndef test_it():\n    assert 'if not' in open(cart.__file__).read()\n",
        "import cart\ndef test_it():\n    assert open('cart.py').read().count('return') == 3\n",
        "import glob\ndef test_it():\n    assert 'if not' in open(glob.glob('c*.py')[0]).read()\n",
        "import cart, pytest\ndef test_it():\n    cart.average([])\n    pytest.skip()\n",
    ],
)
def test_worthless_proofs_earn_nothing(cart, review, model, code):
    model.reviews(report(claim(**PROOF | {"proof_code": code})))

    finding = review("HEAD").finding

    assert (finding["evidence"], finding["proof"]) == ("quoted", None)
    assert "Proves nothing" in model.of("verdict")[0].text


@pytest.mark.parametrize(
    "path", ["../test_out.py", "/tmp/test_out.py", "tests/test_cart.py", "cart.py/test_x.py", "-x.py"]
)
def test_proof_must_be_a_new_file_inside_the_project(cart, review, model, path):
    model.reviews(report(claim(**PROOF | {"proof_path": path})))

    assert review("HEAD").finding["evidence"] == "quoted"


def test_passing_test_refutes_the_finding_unless_the_change_is_a_strangers(cart, review, model, tmp_path):
    passing = "import cart\ndef test_it():\n    assert cart.average([2]) == 2\n"
    model.reviews(report(claim(**PROOF | {"proof_code": passing})))

    ran = review("HEAD")
    assert (ran.code, ran.findings, ran.json["dropped"][0]["stage"]) == (0, [], "proof")

    (tmp_path / "x.patch").write_text(cart.git("show"))
    cart.git("reset", "--hard", "HEAD~")
    assert review("--patch", tmp_path / "x.patch").finding["evidence"] == "quoted"


def test_new_code_is_proved_by_its_replacement(repo, review, model):
    repo.commit({"README": "x"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim(**PROOF)), report(claim(**PROOF, replacement=FIX)))

    assert review("HEAD").finding["evidence"] == "quoted"
    proof = review("HEAD").finding["proof"]
    assert proof["verdict"] == (
        "Fails on the head and passes with the replacement. The base lacks this code, or has the same fault."
    )


def test_proof_keeps_the_replacement_that_it_was_tried_with(repo, review, model):
    repo.commit({"README": "x"})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim(proof_path=PROOF["proof_path"])))
    model.script("grades", call("try_proof", **PROOF, path="cart.py", quote=claim()["quote"], replacement=FIX), None)

    finding = review("HEAD").finding

    assert (finding["evidence"], finding["suggestion"]) == ("reproduced", FIX)


@pytest.mark.parametrize(
    ("replacement", "noted"), [("    return 0", True), ("    return sum(prices) / len(prices)", False)]
)
def test_replacement_that_breaks_the_suite_or_mends_nothing_is_withheld(cart, review, model, replacement, noted):
    model.reviews(report(claim(**PROOF, replacement=replacement)))

    ran = review("HEAD")

    assert (ran.finding["evidence"], ran.finding["suggestion"]) == ("reproduced", None)
    assert ("withheld: it breaks `tests/test_cart.py::test_average`" in ran.notes) == noted


def test_proof_in_javascript_reproduces_and_replays(repo, review, model, run):
    need("node")
    repo.commit({"package.json": json.dumps({}), "half.js": "exports.half = (n) => n / 2;\n"})
    repo.commit({"half.js": "exports.half = (n) => n >> 1;\n"})
    code = 'require("node:test")("odd", () => require("assert").equal(require("./half.js").half(3), 1.5));'
    model.reviews(report(claim(path="half.js", quote="=> n >> 1;", proof_path="p.test.js", proof_code=code)))

    finding = review("HEAD").finding

    assert finding["evidence"] == "reproduced"
    assert run("replay", finding["id"], "-C", repo.path).code == 1


HALF = "const x = 1;\nfunction half(n) {\n  return n / 2;\n}\n"
LOAD = 'const source = require("fs").readFileSync("half.js", "utf8"), assert = require("assert");\n'


@pytest.mark.parametrize(
    ("code", "evidence"),
    [
        (LOAD + 'assert.equal(new Function(source + "; return half(3)")(), 1.5);', "reproduced"),
        (LOAD + 'assert.equal(eval("(" + source.match(/function half[^}]*}/)[0] + ")")(3), 1.5);', "reproduced"),
        (LOAD + 'assert.ok(source.includes("n / 2"));', "quoted"),
        (LOAD + 'new Function(source)(); assert.ok(!source.includes(">>"));', "quoted"),
    ],
    ids=["runs the file", "runs a part", "reads", "loads and reads"],
)
def test_the_run_decides_whether_a_proof_that_reads_a_file_exercises_it(repo, review, run, model, code, evidence):
    need("node")
    broken = json.dumps({"scripts": {"test": "jest"}})
    repo.commit({"package.json": broken, "half.js": HALF})
    repo.commit({"half.js": HALF.replace("n / 2", "n >> 1")})
    model.reviews(report(claim(path="half.js", quote="return n >> 1;", proof_path="p.test.js", proof_code=code)))

    finding = review("HEAD").finding

    told = model.of("grades")[0].last
    assert (finding["evidence"], "No test suite ran" in told, "these work: JavaScript" in told) == (
        evidence,
        True,
        True,
    )
    if finding["proof"]:
        assert run("replay", finding["id"], "-C", repo.path).code == 1
        assert run("replay", finding["id"], "-C", repo.write({"half.js": HALF}).path).code == 0


def test_reading_runs_while_the_tests_do(repo, review, model, tmp_path):
    """Each waits for the other, so this ends only if they run at once. The sandbox would hide the marks."""
    began, read = tmp_path / "began", tmp_path / "read"
    command = f"touch {began}; until [ -e {read} ]; do sleep 0.05; done"
    repo.commit({"cart.py": CART, ".pullwright.yml": json.dumps({"tests": {"command": command, "timeout_s": 30}})})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(lambda _: until(began.exists) and read.touch())

    ran = review("HEAD", "--sandbox", "none")

    assert (ran.code, ran.json["tests"]["status"]) == (0, "ran")


def test_models_cannot_remove_what_the_checks_found(repo, review, model):
    repo.commit({"cart.py": CART, "tests/test_cart.py": CART_TESTS, "tests/test_empty.py": EMPTY_CART_TEST})
    repo.commit({"cart.py": CART_WITHOUT_GUARD})
    model.reviews(report(claim()))
    model.script("grades", grades(grade(1, "wrong", same_as="K1"), grade(None, "wrong", same_as="K1")))
    model.script("verdict", verdict(1, duplicates=[[1, 2]]))

    ran = review("HEAD")

    assert (ran.code, ran.finding["found_by"]) == (1, "tests")
    assert "test_empty fails" in model.of("grades")[0].text


def test_tools_reach_nothing_outside_the_snapshot(cart, review, model, home):
    (home / "planted").write_text("the secret word")
    (cart.path / "link").symlink_to(home / "planted")
    cart.commit()
    paths = ["link", str(home / "planted"), "../" * 20 + str(home / "planted"), ".git/config"]
    calls = [("read_file", {"path": path}) for path in paths]
    calls += [("search", {"pattern": "secret w.rd", "path": str(home)}), ("run_command", {"command": "cat link"})]
    calls += [("run_command", {"command": "seq 100000"}), ("search", {"pattern": "("})]
    model.reviews(report(claim()))
    model.script("grades", Say(calls=calls), None)

    review("HEAD")

    results = model.of("grades")[-1].results
    assert len(results) == len(calls)
    assert "secret word" not in "".join(results)
    assert results[-2].startswith("1\n2\n")
    assert "call `read_more`" in results[-2]
    assert results[-2].endswith("100000\n[exit 0]")


def test_a_search_that_runs_out_of_time_does_not_claim_that_nothing_matches(cart, review, model, monkeypatch):
    monkeypatch.setattr("pullwright.git.objects._SEARCH_S", 0.5)
    cart.commit({"notes.py": f"# {'a' * 300}!b\n"})
    model.reviews(report(claim()))
    model.script("grades", call("search", pattern=r"(a*)*(a*)*(a*)*\1\2\3b"), None)

    review("HEAD")

    assert "ran out of time" in model.of("grades")[-1].results[0]


def test_reading_source_proves_nothing_when_data_changes_too(cart, review, model):
    cart.commit({"rates.json": "{}"})
    model.reviews(report(claim(proof_path="proof.sh", proof_code="grep -q 'if not' *.py")))

    assert review("HEAD~2..HEAD").finding["evidence"] == "quoted"


def test_folding_repeats_keeps_the_proof_and_the_worse_severity(cart, review, model):
    model.reviews(report(claim(**PROOF, severity="low"), claim(title="An empty cart divides", severity="critical")))

    finding = review("HEAD").finding

    assert (finding["severity"], finding["evidence"]) == ("critical", "reproduced")
