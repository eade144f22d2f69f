"""Reading a run's results, whichever runner it was."""

from pullwright.domain.findings import SUITE, TestId
from pullwright.sandbox.watchdog import CommandRun
from pullwright.testing.ecosystems.cmake import compiled_files
from pullwright.testing.ecosystems.known import ECOSYSTEMS
from pullwright.testing.junit import read_junit
from pullwright.testing.results import Results, json_objects
from pullwright.testing.tap import read_tap


def read_results(run: CommandRun) -> Results:
    """Read each test's outcome from a run, with the first reader that finds any.

    This never raises, since code under test can write anything. A test that started and never ended counts as `hung` if
    the run timed out, and otherwise as failed.
    """
    results = Results(run=run)
    lines = run.output.replace("\r\n", "\n").split("\n")
    results.compiled = compiled_files(run.report)
    readers = [reader for ecosystem in ECOSYSTEMS for reader in ecosystem.readers]
    for reader in (_read_own_events, read_junit, *readers, read_tap):
        reader(results, lines)
        if results.outcomes:
            break
    # A test without a name cannot vouch for the suite.
    if results.outcomes.get(SUITE) in ("passed", "skipped"):
        del results.outcomes[SUITE]
    if run.stopped != "time":
        results.outcomes = {test: "failed" if status == "hung" else status for test, status in results.outcomes.items()}
    return results


def _read_own_events(results: Results, _: list[str]) -> None:
    """Record the events that our scripts in the folder `inside` report."""
    for record in json_objects(results.run.report.split("\n")):
        match record:
            case {"event": "total", "message": str(number)} if number.isdecimal() and len(number) < 10:
                results.total = (results.total or 0) + int(number)
            case {"event": "started", "test": [str(file), str(name)]}:
                results.outcomes.setdefault(TestId(file, name), "hung")
            case {"event": str(word), "test": [str(file), str(name)], "message": str(message)}:
                results.record(TestId(file, name), word, message)
