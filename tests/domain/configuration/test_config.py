import json
import re

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pullwright.domain.configuration import yamlfile
from pullwright.domain.configuration.schema import Config, json_schema
from pullwright.domain.errors import ConfigError, LimitError
from support.strategies import damaged, made_of
from support.tools import ROOT

DEFAULTS = """\
models: {reviewer: claude-sonnet-5-5, judge: claude-opus-5-5}
effort: {reviewer: medium, judge: high}
budget_usd: 0.50
budget_tokens: 400000
gate: {threshold: 0.6, fail_on: [critical, high], proven_only: false, required: false}
ignore_paths: []
max_files: 500
tests: {enabled: true, setup: null, command: null, timeout_s: 300}
linters: []
max_comments: 10
when_clean: react
on_push: none
"""
LOOSE = "gate: {fail_on: []}\ntests: {enabled: false}\n"


def load(data):
    return yamlfile.load(Config, data if isinstance(data, bytes) else data.encode(), name="c.yml")


@pytest.mark.parametrize(
    "text", [DEFAULTS, "", "# nothing\n", "\ufeff", "---\n", "gate:\n  # threshold: 1\nlinters:\n"]
)
def test_empty_files_and_spelled_out_defaults_load_as_the_defaults(text):
    assert load(text) == Config()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_config_loads_in_any_common_encoding_and_line_ending(encoding, newline):
    text = "max_files:\u00a07\ntests:\n  command: |\n    make\u00a0café\n    make test\n".replace("\n", newline)

    config = load(text.encode(encoding))

    assert (config.max_files, config.tests.command) == (7, "make café\nmake test")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nmax_file: 3", 'c.yml:2: unknown key "max_file"; did you mean "max_files"?'),
        ("gate:\n  treshold: 1", 'c.yml:2: unknown key "gate.treshold"; did you mean "threshold"?'),
        ("tests: {suites: [{path: ../other}]}", "it must be a path inside the repository"),
        ("tests: {suites: [{path: a}, {path: a/}]}", "give each its own `name`"),
        (
            "tests:\n  suites:\n    - comand: make",
            'c.yml:3: unknown key "tests.suites.comand"; did you mean "command"?',
        ),
        ("tests: {services: [postgresql]}", 'did you mean "postgres"?'),
        ("tests: {env: {A=b: c}}", "it must be the name of a variable"),
        ("tests: {env: {A: [b]}}", "it must be text; put it in quotes"),
        ("timeout_s: 5", 'did you mean "timeout_s" under "tests:"?'),
        ("openai_base_url: http://127.0.0.1", 'unknown key "openai_base_url"; the keys here are extends, models, '),
        ("gate:\n  fail_on:\n    - high\n    - critcal", "c.yml:4: \"gate.fail_on\" cannot be 'critcal'"),
        ("gate: {fail_on: [HIGH]}", 'did you mean "high"?'),
        ("gate: {threshold: 6}", "it must be less than or equal to 1"),
        ("budget_usd: off", "it must be a number"),
        ("budget_usd: $1", "it must be a plain number"),
        ("budget_usd: .inf", "finite"),
        ("linters: ruff check", "it must be a list"),
        ("tests: {command: no}", "put it in quotes"),
        ("tests: pytest", "it must hold keys"),
        ("models: {judge: 'my model'}", "PROVIDER:NAME"),
        ("on: push", "c.yml:1: unknown key"),
        ("max_files: 1\nmax_files: 2", 'c.yml:2: "max_files" is set twice'),
        ("ignore_paths:\n  - *.md", "c.yml:2: this is not valid YAML"),
        ("gate:\n\tthreshold: 1", "c.yml:2: this is not valid YAML"),
        ("- a", 'must hold "key: value" lines'),
        ("a: !!python/object/apply:os.getcwd []", "not valid YAML"),
        ("[" * 5000, "not valid YAML"),
    ],
    ids=lambda value: value[:30],
)
def test_errors_give_the_line_and_a_way_out(text, message):
    with pytest.raises(ConfigError) as error:
        load(text)
    assert message in str(error.value)


def test_huge_files_and_runaway_aliases_are_refused():
    aliases = "".join(f"k{n}: &k{n} [{', '.join([f'*k{n - 1}'] * 9)}]\n" for n in range(1, 20))
    for text in ("#" * 70_000, f"k0: &k0 [x]\n{aliases}", "a: &a [*a]"):
        with pytest.raises(LimitError):
            load(text)


WORDS = [
    "gate",
    "tests",
    "linters",
    "ignore_paths",
    "command",
    "max_files",
    ": ",
    ":\n  ",
    "\n",
    "- ",
    "[",
    "]",
    "{",
    "}",
]


PIECES = [*WORDS, "1", "no", "? ", "&a ", "*a", "<<", "!!int ", "'\\'", "2026-13-45", "\0"]
VALUES = st.none() | st.booleans() | st.integers() | st.sampled_from(["high", "", [], {}])
COUNTS, FLAGS = ["10", "60", "100"], ["true", "false"]
VALID_VALUES = {
    "budget_usd": ["0.01", "2", "10.5"],
    "budget_tokens": ["50000", "1000000"],
    "threshold": ["0", "0.25", "1"],
    "fail_on": ["[]", "[critical]", "[high, medium, low]"],
    "proven_only": FLAGS,
    "required": FLAGS,
    "ignore_paths": ["[docs/]", "['*.md', '!README.md']"],
    "max_files": COUNTS,
    "enabled": FLAGS,
    "setup": ["make", "'pip install .'"],
    "command": ["make test", "'pytest {target}'"],
    "timeout_s": COUNTS,
    "linters": ["[ruff check]"],
    "max_comments": ["1", "20"],
    "when_clean": ["react", "comment"],
}


@st.composite
def edited_defaults(draw):
    """The defaults with a few values replaced, most by valid ones and some by pieces of YAML."""
    values = {}
    for key in draw(st.lists(st.sampled_from(list(VALID_VALUES)), min_size=1, max_size=3, unique=True)):
        is_valid = draw(st.sampled_from([True, True, True, False]))
        values[key] = draw(st.sampled_from(VALID_VALUES[key] if is_valid else PIECES))
    return re.sub(r"(\w+): (\[.*?\]|[\w.-]+)", lambda pair: f"{pair[1]}: {values.get(pair[1], pair[2])}", DEFAULTS)


TEXTS = {
    "pieces of YAML": made_of(*PIECES),
    "edited defaults": edited_defaults(),
    "damaged defaults": damaged(yaml.safe_load(DEFAULTS), VALUES).map(yaml.safe_dump),
}


@pytest.mark.parametrize("kind", TEXTS)
@given(st.data())
def test_any_text_is_a_config_or_a_clear_error(kind, data):
    text = data.draw(TEXTS[kind])
    try:
        assert isinstance(load(text), Config)
    except (ConfigError, LimitError) as error:
        assert error.cause.startswith("c.yml")


def test_a_commit_cannot_loosen_its_own_gate_but_a_working_tree_can(repo, review, tmp_path):
    repo.commit({".pullwright.yml": "tests: {enabled: false}"})
    repo.write({".pullwright.yml": LOOSE, "a.py": "<<<<<<< ours\n"}).git("add", "-A")
    assert review().code == 0

    (tmp_path / "x.patch").write_text(repo.git("diff", "--cached"))
    assert review("--patch", tmp_path / "x.patch").code == 1
    repo.commit()
    assert review("HEAD").code == 1

    (tmp_path / "mine.yml").write_text(LOOSE)
    assert review("HEAD", "--config", tmp_path / "mine.yml").code == 0


def test_bad_config_stops_the_run(repo, review):
    ran = (repo.write({".pullwright.yml": "max_file: 3"}), review())[1]

    assert (ran.code, ran.err) == (
        2,
        'pullwright: .pullwright.yml:1: unknown key "max_file"; did you mean "max_files"?\n',
    )


def test_ignore_paths_add_to_the_built_ins_and_can_undo_them(repo, review):
    repo.commit({".pullwright.yml": "ignore_paths: [docs/, '!src/build/']\ntests: {enabled: false}"})
    repo.commit(dict.fromkeys(("docs/a.py", "uv.lock", "src/build/b.py"), "x\n"))

    assert [path for path, file in review("HEAD").files.items() if file["reviewed"]] == ["src/build/b.py"]


def test_flags_outrank_settings_which_outrank_the_repository(repo, run, model, user_settings):
    repo.commit({".pullwright.yml": "models: {reviewer: 'openai:repo'}\nbudget_usd: 99\ntests: {enabled: false}"})
    repo.commit({"a.py": "a\n"})
    model.reviews()
    user_settings("format: json\nmodel: claude-sonnet-5\njudge_model: 'openai:mine'\nbudget_usd: 0.001")
    command = ("review", "HEAD", "-C", repo.path)

    starved = run(*command)
    assert (starved.code, model.heard) == (3, [])
    assert "could not be read within the budget. Raise --budget" in starved.reasons
    saved = run(*command, "--budget", "1").json
    assert (saved["model"], saved["judge_model"]) == ("anthropic:claude-sonnet-5", "openai:mine")
    flagged = run(*command, "--model", "openai:flag").json
    assert (flagged["model"], flagged["judge_model"]) == ("openai:flag", "openai:flag")
    assert run(*command, "--no-model").json["model"] is None


def test_bad_settings_name_their_file(review, user_settings):
    user_settings("models:\n  'openai:x':\n    context_token: 5")

    assert 'settings.yml:3: unknown key "models.openai:x.context_token"; did you mean "context_tokens"?' in review().err


def test_no_dotenv_is_read(repo, review, model, monkeypatch, without_tests):
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    monkeypatch.chdir(repo.write({".env": f"ANTHROPIC_BASE_URL={model.url}\n"}).path)

    ran = review()

    assert (ran.json["model"], model.heard) == (None, [])
    assert "pass --model openai:NAME" in ran.reasons


def test_published_schema_is_current_and_agrees_with_the_loader(run):
    published = json.loads((ROOT / "docs/pullwright.schema.json").read_text())
    assert published == run("schema").json == json_schema()

    validator = jsonschema.Draft202012Validator(published)
    assert all(validator.is_valid(yaml.safe_load(text)) for text in (DEFAULTS, "", "gate:"))
    assert not any(validator.is_valid(yaml.safe_load(text)) for text in ("max_file: 1", "gate: {threshold: 2}"))
