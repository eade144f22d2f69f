"""Running `pullwright` in a fork of a process that has already imported it, which saves seconds at each start."""

import gc
import multiprocessing
import os
import signal
import sys
from contextlib import suppress

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    ["pullwright.cli.main", "pullwright.server.run", "pullwright.llm.calls.claude", "genai_prices.data"]
)


class ForkedCommand:
    """A process of its own, with the part of `subprocess.Popen` that the tests use."""

    def __init__(self, args, env):
        pipes = [_CONTEXT.Pipe(duplex=False) for _ in range(2)]
        self._process = _CONTEXT.Process(target=_run, args=(args, env, *(writer for _, writer in pipes)))
        self._process.start()
        self.pid = self._process.pid
        self.stdout, self.stderr = (os.fdopen(os.dup(reader.fileno())) for reader, _ in pipes)
        for reader, writer in pipes:
            reader.close()
            writer.close()

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout):
        self._process.join(timeout)
        assert self.poll() is not None, "The process did not end."

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(args, env, stdout, stderr):
    from pullwright.cli.main import main

    gc.freeze()
    for number, pipe in ((1, stdout), (2, stderr)):
        os.dup2(pipe.fileno(), number)
        pipe.close()
    os.environ.clear()
    os.environ.update(env)
    sys.argv = ["pullwright", *args]
    main()
