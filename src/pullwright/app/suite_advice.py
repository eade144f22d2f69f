"""Asking a model to propose a config when the suites that discovery found do not run."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, Field, field_validator

from pullwright.app.jobs import Job
from pullwright.app.models import run_with_model
from pullwright.domain.configuration.schema import Config, ServiceName, SuiteConfig, Tests
from pullwright.domain.secrets import redact
from pullwright.domain.text import keep_ends, valid
from pullwright.git.objects import Tree
from pullwright.llm.chat import Prompt
from pullwright.llm.cost.budget import Allowance
from pullwright.llm.prompts import Fence, template, titled
from pullwright.llm.tool_use.loop import Task, run_task

_BUILD_FILES = re.compile(
    r"\.github/workflows/[^/]+\.ya?ml|\.gitlab-ci\.yml|\.circleci/config\.yml|\.travis\.yml|Makefile|justfile"
    r"|(?:[^/]+/)?(?:package\.json|pyproject\.toml|tox\.ini|(?:docker-)?compose\.ya?ml)"
)
_MOST_FILES = 12
_LONGEST_FILE = 5000
_MOST_PATHS = 200
_BUDGET_USD = 0.25


# The next three classes are the form of the model's answer, so a docstring on them is sent to the model.
class Variable(BaseModel):
    name: str
    value: str


class ProposedSuite(BaseModel):
    path: str = "."
    name: str | None = None
    setup: str | None = None
    build: str | None = None
    command: str | None = None
    report: list[str] = []
    env: list[Variable] = []
    services: list[ServiceName] = []

    def as_config(self) -> dict[str, object]:
        """Return the suite as an entry of `tests.suites`, without its empty keys."""
        keys = self.model_dump() | {"env": {variable.name: variable.value for variable in self.env}}
        return {key: value for key, value in keys.items() if value}


class Advice(BaseModel):
    """Propose the config."""

    reason: str = Field(description="One or two sentences for the maintainer.")
    suites: list[ProposedSuite]

    @field_validator("suites")
    @classmethod
    def _is_a_valid_config(cls, suites: list[ProposedSuite]) -> list[ProposedSuite]:
        Tests(suites=tuple(SuiteConfig.model_validate(suite.as_config()) for suite in suites))
        return suites


def ask_for_advice(job: Job, config: Config, tree: Tree, failures: Sequence[str]) -> Advice:
    """Show a model the failures and the project's build files, and return the suites that it proposes.

    Nothing that it proposes has been run. Raises PullwrightError if the model gives no usable answer.
    """
    fence = Fence()
    # Those that mention tests come first.
    build_files = sorted(filter(_BUILD_FILES.fullmatch, tree.entries), key=lambda path: "test" not in tree.text(path))
    parts = [
        ("What failed", "\n\n".join(failures)),
        ("Some of the files", "\n".join(sorted(tree.entries, key=lambda path: path.count("/"))[:_MOST_PATHS])),
        ("Their text", titled((path, keep_ends(tree.text(path), _LONGEST_FILE)) for path in build_files[:_MOST_FILES])),
    ]
    prompt = Prompt(titled((title, fence(redact(valid(text)))) for title, text in parts))
    task = Task(
        system=template("pullwright.app", "suites").template,
        prompts=[prompt],
        answer_name="config",
        answer=Advice,
        allowance=Allowance(role="init"),
        share=1,
    )
    settings = job.settings.model_copy(update={"turn_budget_usd": min(_BUDGET_USD, job.settings.turn_budget_usd)})
    return run_with_model(config, settings, job.environ, job.ledger, lambda model: run_task(model, task))[0]
