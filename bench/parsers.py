"""Long inputs on which the fuzzer once saw a parser's time grow faster than the input."""

import json
import time

from pullwright.sandbox.watchdog import CommandRun
from pullwright.testing.result_reader import read_results
from pullwright.threads.mentions import parse_mention


def go_events(*events):
    """Return output as `go test -json` writes it, from pairs of an action and its further fields."""
    return "".join(json.dumps({"Action": action, "Output": "x" * 50, **more}) + "\n" for action, more in events)


def read_output(output):
    return read_results(CommandRun(exit_code=1, stopped=None, output=output, seconds=1, report=output))


def long_inputs(_):
    """Time each parser on its long input."""
    for name, parse, text in (
        ("pytest's summary", read_output, "FAILED " + "a.py::" * 6000 + " x"),
        ("unittest's heading", read_output, "FAIL: " + "a" * 30_000),
        ("Go's packages", read_output, go_events(*(("fail", {"Package": f"p{n}"}) for n in range(5000)))),
        ("Go's reruns", read_output, go_events(*[(action, {"Test": "T"}) for action in ("output", "fail")] * 8000)),
        ("quotes around a mention", lambda text: parse_mention(text, "bot"), "@bot\n\n" + ">>\na\n" * 13_000),
    ):
        began = time.process_time()
        parse(text)
        seconds = time.process_time() - began
        yield f"{name}: {len(text):,} characters in {seconds:.2f} s", seconds < 2
