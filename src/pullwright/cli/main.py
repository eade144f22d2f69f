"""The commands and their flags. Everything else is imported by the command that needs it, so help is quick."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated, Literal, NoReturn

from cyclopts import App, CycloptsError, Parameter

from pullwright import __version__

DEFAULT_ACTION = "pullwright/pullwright@v1"

app = App(
    name="pullwright",
    help="Reviews a change, runs its code in a sandbox, and proves what it finds.",
    version=f"pullwright {__version__}",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)

Folder = Annotated[Path, Parameter(name="-C", help="The checkout to work in. Default: the current folder.")]
Target = Annotated[
    str | None,
    Parameter(help="A commit, BASE..HEAD, a pull request's URL, or owner/repo#N. Default: the working tree."),
]
ModelFlag = Annotated[
    str | None, Parameter(help="PROVIDER:NAME, for all roles, such as anthropic:claude-sonnet-5-5 or ollama:qwen3.")
]
JudgeFlag = Annotated[str | None, Parameter(help="PROVIDER:NAME, for the judge alone.")]
NoModelFlag = Annotated[bool, Parameter(help="Run only the tests, linters and scans.")]
StagedFlag = Annotated[bool, Parameter(help="Take the staged files, against HEAD.")]
ConfigFlag = Annotated[Path | None, Parameter(help="Read this file in place of .pullwright.yml.")]
SandboxFlag = Annotated[
    Literal["auto", "none"] | None, Parameter(help="With none, the change's code runs as you, unconfined.")
]
SetupFlag = Annotated[
    Literal["ask", "auto", "never"] | None,
    Parameter(help="Whether a worked-out set-up may install missing dependencies, with the network."),
]


@app.command
def review(
    target: Target = None,
    /,
    *,
    folder: Folder = Path(),
    patch: Annotated[
        Path | None, Parameter(allow_leading_hyphen=True, help="Review this patch on top of HEAD; - reads stdin.")
    ] = None,
    staged: StagedFlag = False,
    format: Annotated[
        Literal["text", "json", "markdown", "sarif", "gitlab"] | None, Parameter(help="Default: text.")
    ] = None,
    model: ModelFlag = None,
    judge_model: JudgeFlag = None,
    no_model: NoModelFlag = False,
    budget: Annotated[float | None, Parameter(help="The hard cap in US dollars. Default: 0.50.")] = None,
    config: ConfigFlag = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
    post: Annotated[bool, Parameter(help="Publish the review on the pull request.")] = False,
    full: Annotated[bool, Parameter(help="Read the whole change, also what was reviewed before.")] = False,
) -> int:
    """Review a change.

    Exit code: 0 the gate passed, 1 it tripped, 2 an error, 3 the review is incomplete.
    """
    from pullwright.cli import commands

    return commands.review(
        folder,
        target,
        patch=patch,
        staged=staged,
        post=post,
        full=full,
        format=format,
        model=model,
        judge_model=judge_model,
        no_model=no_model or None,
        budget_usd=budget,
        config=config,
        sandbox=sandbox,
        setup=setup,
    )


@app.command
def replay(
    id: Annotated[str, Parameter(help="A finding's id from a recent review, or the URL of its comment.")],
    /,
    *,
    folder: Folder = Path(),
    save: Annotated[bool, Parameter(help="Also write the proof into the project, as a regression test.")] = False,
    config: ConfigFlag = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
) -> int:
    """Run a finding's proof again on the working tree.

    Exit code: 0 it passes now, 1 it still fails, 2 an error, 3 it could not run.
    """
    from pullwright.cli import commands

    return commands.replay(folder, id, save=save, config=config, sandbox=sandbox, setup=setup)


@app.command
def backtest(
    *,
    folder: Folder = Path(),
    cases: Annotated[int, Parameter(help="How many bugs. As many controls join them. Default: 10.")] = 10,
    model: ModelFlag = None,
    judge_model: JudgeFlag = None,
    no_model: NoModelFlag = False,
    budget: Annotated[
        float | None, Parameter(help="The hard cap on all reviews together, in US dollars. Default: their caps' sum.")
    ] = None,
    format: Annotated[Literal["text", "json", "html"], Parameter(help="Default: text.")] = "text",
    only_list: Annotated[bool, Parameter(name="--list", help="Print the cases, and call no model.")] = False,
    compare: Annotated[
        list[str] | None,
        Parameter(consume_multiple=True, help="Two runs, by id or JSON file; or one, to set beside the run made now."),
    ] = None,
    show: Annotated[str | None, Parameter(help="Print an earlier run again, by id or JSON file.")] = None,
    fresh: Annotated[bool, Parameter(help="Start anew, and do not go on with an unfinished run.")] = False,
    config: ConfigFlag = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
) -> int:
    """Put this repository's past bugs back, and see how many a review catches.

    Exit code: 0 finished, 2 an error, 3 not finished. The same command then goes on.
    """
    from pullwright.cli import backtest
    from pullwright.domain.errors import UsageError

    modes = sum((only_list, compare is not None, show is not None))
    is_bad_comparison = len(compare or ()) > 2 or compare in ([], [""])
    if modes > 1 or is_bad_comparison:
        raise UsageError("Give one of --list, --show RUN, and --compare with one or two runs.")
    if only_list:
        return backtest.list_cases(folder, cases, format, config=config, sandbox=sandbox, setup=setup)
    if show is not None or len(compare or ()) == 2:
        return backtest.show(compare or [show or ""], format)
    flags = {"model": model, "judge_model": judge_model, "no_model": no_model or None, "config": config}
    against = compare[0] if compare else None
    return backtest.run(
        folder, cases, budget, format, fresh=fresh, against=against, sandbox=sandbox, setup=setup, **flags
    )


TurnBudget = Annotated[float | None, Parameter(help="The hard cap in US dollars. Default: 2.")]


@app.command
def ask(
    words: Annotated[list[str], Parameter(help="A pull request or an issue, if it is about one; then the question.")],
    /,
    *,
    folder: Folder = Path(),
    model: ModelFlag = None,
    budget: TurnBudget = None,
    config: ConfigFlag = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
) -> int:
    """Ask about a pull request, an issue or the working tree. Nothing is posted or changed."""
    from pullwright.cli import turns

    return turns.ask(folder, words, model=model, turn_budget_usd=budget, config=config, sandbox=sandbox, setup=setup)


@app.command
def fix(
    what: Annotated[
        list[str],
        Parameter(
            help="Ids of findings; or what to do, in words; or an issue or a pull request, as URL or owner/repo#N."
        ),
    ],
    /,
    *,
    folder: Folder = Path(),
    apply: Annotated[
        bool, Parameter(help="Apply the fix to the working tree, unless that has changed meanwhile.")
    ] = False,
    post: Annotated[bool, Parameter(help="Deliver the fix and reply on GitHub.")] = False,
    approve: Annotated[str | None, Parameter(help="Push the fix with this id, which was shown there earlier.")] = None,
    model: ModelFlag = None,
    budget: TurnBudget = None,
    config: ConfigFlag = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
) -> int:
    """Make a tested fix for the working tree or for an issue, and print its patch.

    Exit code: 0 there is a fix, 1 there is none, 2 an error.
    """
    from pullwright.cli import turns

    flags = {"model": model, "turn_budget_usd": budget, "config": config, "sandbox": sandbox, "setup": setup}
    return turns.fix(folder, what, post=post, approve=approve, apply=apply, **flags)


@app.command
def describe(
    target: Target = None,
    /,
    *,
    folder: Folder = Path(),
    staged: StagedFlag = False,
    post: Annotated[bool, Parameter(help="Keep it in one marked section of the pull request's body.")] = False,
    model: ModelFlag = None,
    budget: TurnBudget = None,
    config: ConfigFlag = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
) -> int:
    """Print a title and a description for a change, from its diff and its test results."""
    from pullwright.cli.describe import describe

    flags = {"model": model, "turn_budget_usd": budget, "config": config, "sandbox": sandbox, "setup": setup}
    return describe(folder, target, staged=staged, post=post, **flags)


@app.command
def hook(
    stage: Annotated[
        Literal["pre-commit", "pre-push"],
        Parameter(help="pre-commit checks the staged files with no model. pre-push reviews the commits to be pushed."),
    ],
    /,
    *from_git: Annotated[str, Parameter(show=False)],
    folder: Folder = Path(),
    model: ModelFlag = None,
    budget: Annotated[float | None, Parameter(help="The hard cap in US dollars. Default: 0.50.")] = None,
    config: ConfigFlag = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
) -> int:
    """Review a commit or a push, as a git hook.

    Exit code: 1 if the gate tripped, else 0. An incomplete review or an error is only a warning.
    """
    from pullwright.cli import hooks

    return hooks.hook(folder, stage, model=model, budget_usd=budget, config=config, sandbox=sandbox, setup=setup)


@app.command
def mcp(*, folder: Folder = Path()) -> int:
    """Let a coding agent review its changes and replay proofs, over MCP on stdio."""
    import asyncio

    from pullwright.app.extras import need

    need("channel")
    from pullwright.agent_tools.server import serve

    asyncio.run(serve(folder, os.environ))
    return 0


@app.command(name="config")
def show_config(*, folder: Folder = Path(), config: ConfigFlag = None) -> int:
    """Print the config in force for the working tree, and where each value came from."""
    from pullwright.cli import commands

    return commands.show_config(folder, config=config)


@app.command
def autofix(
    pr: Annotated[str, Parameter(help="A pull request's URL, or owner/repo#N.")],
    /,
    *,
    folder: Folder = Path(),
    now: Annotated[bool, Parameter(help="Start with the failures and comments that are there already.")] = False,
    poll_seconds: Annotated[float, Parameter(help="How often GitHub is asked. Default: 15.")] = 15,
    model: ModelFlag = None,
    budget: TurnBudget = None,
    config: ConfigFlag = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
) -> int:
    """Mend a pull request's failing checks and answer its review comments, for up to three turns.

    Exit code: 0 it was merged or closed, 1 auto-fix stopped and needs a person, 2 an error.
    """
    from pullwright.cli.autofix import autofix_pull

    flags = {"model": model, "turn_budget_usd": budget, "config": config, "sandbox": sandbox, "setup": setup}
    return autofix_pull(folder, pr, now=now, poll_s=poll_seconds, **flags)


@app.command
def user(
    action: Annotated[
        Literal["add", "link", "token", "role", "remove"],
        Parameter(
            help="add and link print a sign-in link, token an API token. role sets a role. remove ends all access."
        ),
    ],
    name: Annotated[str, Parameter(help="Up to 60 letters, digits and . _ @ -")],
    /,
    role: Annotated[
        Literal["admin", "member", "viewer"] | None,
        Parameter(help="A viewer only looks, a member acts, and an admin runs the server. Default for add: admin."),
    ] = None,
) -> int:
    """Manage the web app's users who sign in with a link."""
    from pullwright.app.extras import need

    need("server")
    from pullwright.server.accounts.users import run

    print(run(action, name, role, os.environ))
    return 0


ServerConfig = Annotated[Path | None, Parameter(help="The accounts, as YAML. Default: PULLWRIGHT_HOME/config.yml.")]


@app.command
def serve(
    *,
    host: Annotated[str, Parameter(help="The address to listen on. Default: 127.0.0.1.")] = "127.0.0.1",
    port: Annotated[int, Parameter(help="Default: 8710.")] = 8710,
    config: ServerConfig = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
) -> int:
    """Review, answer and fix on GitHub, as an App or as a user."""
    from pullwright.app.extras import need

    need("server")
    from pullwright.server.run import serve

    return serve(os.environ, config, (host, port), sandbox=sandbox, setup=setup)


@app.command
def worker(*, config: ServerConfig = None, sandbox: SandboxFlag = None, setup: SetupFlag = None) -> int:
    """Share a server's jobs, through its Postgres database."""
    from pullwright.app.extras import need

    need("server")
    from pullwright.server.run import serve

    return serve(os.environ, config, None, sandbox=sandbox, setup=setup)


@app.command
def doctor(
    *,
    folder: Folder = Path(),
    deep: Annotated[bool, Parameter(help="Have the models review a tiny known bug, for at most $0.10.")] = False,
    repository: Annotated[
        str | None, Parameter(help="OWNER/REPO, in which to check the GitHub token's permissions. Nothing is written.")
    ] = None,
    model: ModelFlag = None,
    judge_model: JudgeFlag = None,
    config: ConfigFlag = None,
    sandbox: SandboxFlag = None,
) -> int:
    """Check git, the sandbox, your settings, the config and the models.

    Each model is sent one short request. The output holds no secret. Exit code: 0 ready, 1 something needs mending.
    """
    from pullwright.cli import commands

    return commands.doctor(
        folder, deep=deep, repository=repository, model=model, judge_model=judge_model, config=config, sandbox=sandbox
    )


@app.command
def init(
    *,
    folder: Folder = Path(),
    action: Annotated[str, Parameter(help="Where the workflow gets the Action: OWNER/REPO@REF.")] = DEFAULT_ACTION,
    fix: Annotated[bool, Parameter(help="Write the wider workflow, which also answers and fixes.")] = False,
    model: ModelFlag = None,
    sandbox: SandboxFlag = None,
    setup: SetupFlag = None,
) -> int:
    """Try the test suites that are found, and write a GitHub workflow and a config."""
    from pullwright.cli import commands

    return commands.init(folder, action, fix=fix, model=model, sandbox=sandbox, setup=setup)


action_app = App(name="action", help="The steps of the GitHub Action.")
app.command(action_app)
EventFile = Annotated[Path | None, Parameter(help="A saved payload. Default: GITHUB_EVENT_PATH.")]
EventName = Annotated[str | None, Parameter(help="Default: GITHUB_EVENT_NAME.")]
Repository = Annotated[str | None, Parameter(help="OWNER/REPO. Default: GITHUB_REPOSITORY.")]


@action_app.command(name="resolve")
def action_resolve(*, event: EventFile = None, event_name: EventName = None, repository: Repository = None) -> int:
    """Decide whether the event starts a review."""
    from pullwright.action.steps import ActionStep, run_resolve

    return run_resolve(ActionStep(environ=os.environ, event_file=event, event_name=event_name, repository=repository))


@action_app.command(name="review")
def action_review(
    *,
    event: EventFile = None,
    event_name: EventName = None,
    repository: Repository = None,
    workspace: Annotated[Path | None, Parameter(help="A checkout. Default: GITHUB_WORKSPACE.")] = None,
    local_diff: Annotated[bool, Parameter(help="Take the commits from the workspace, and fetch nothing.")] = False,
    dry_run: Annotated[bool, Parameter(help="Print what would be posted, and write nothing.")] = False,
) -> int:
    """Review the pull request that started the workflow, and post the review on it."""
    from pullwright.action.steps import ActionStep, run_review
    from pullwright.cli.terminal import signals_as_interrupts

    with signals_as_interrupts():
        return run_review(
            ActionStep(
                environ=os.environ,
                event_file=event,
                event_name=event_name,
                repository=repository,
                workspace=workspace,
                local_diff=local_diff,
                dry_run=dry_run,
            )
        )


channel_app = App(name="channel", help="Serve pull request events to a coding agent, over MCP on stdio.")
app.command(channel_app)
WithholdFlag = Annotated[bool, Parameter(help="Leave out the text of everyone who is not a writer.")]


@channel_app.default
def channel(*, withhold_strangers: WithholdFlag = False) -> int:
    import asyncio

    from pullwright.app.extras import need

    need("channel")
    from pullwright.channel.server import serve

    asyncio.run(serve(os.environ, withhold_strangers=withhold_strangers))
    return 0


@channel_app.command(name="status")
def channel_status() -> int:
    """Show the shared daemon, and what it watches.

    Exit code: 1 if it does not answer, else 0.
    """
    from pullwright.channel.watch import status
    from pullwright.cli.terminal import write

    code, text = status(os.environ)
    write(f"{text}\n")
    return code


@app.command
def watch(
    pr: Annotated[list[str], Parameter(help="A pull request's URL, or owner/repo#N. One or more.")],
    /,
    *,
    json: Annotated[bool, Parameter(help="Print one JSON object a line.")] = False,
    until: Annotated[
        Literal["checks", "merged"] | None,
        Parameter(help="Stop when the checks have finished, or at a merge or close."),
    ] = None,
    withhold_strangers: WithholdFlag = False,
) -> int:
    """Print what happens on pull requests, as it happens.

    Exit code: 0 passed or merged, 1 failed or closed, 2 an error, 3 there is no verdict.
    """
    import asyncio

    from pullwright.app.extras import need
    from pullwright.channel import watch
    from pullwright.cli.terminal import signals_as_interrupts

    need("channel")
    with signals_as_interrupts():
        return asyncio.run(watch.watch(os.environ, pr, until, as_json=json, withhold_strangers=withhold_strangers))


@app.command
def completion(shell: Annotated[Literal["bash", "zsh", "fish"], Parameter(help="The shell to write for.")], /) -> int:
    """Print a shell completion script."""
    print(app.generate_completion(shell=shell))
    return 0


@app.command
def schema() -> int:
    """Print the JSON Schema of .pullwright.yml."""
    from pullwright.cli import commands

    return commands.schema()


def main() -> NoReturn:
    """Run the command line, and exit with the command's code. An error is printed without a traceback."""
    # Libraries make many lasting objects as they load, and the default would walk them again and again.
    gc.set_threshold(50_000)
    # So would the interpreter as it exits.
    atexit.register(gc.freeze)
    try:
        sys.exit(app(sys.argv[1:], exit_on_error=False) or 0)
    except CycloptsError:
        sys.exit(2)
    # Python's own exit code for a crash is 1, which would read as a tripped gate.
    except (Exception, KeyboardInterrupt) as error:  # noqa: BLE001
        from pullwright.cli.failure import report

        sys.exit(report(error))
