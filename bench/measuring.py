"""What the benchmarks of the command line share."""

import os
import subprocess
import sys

# A child starts with its parent's peak, so a small process stands between us and the one that is measured.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 2, os.devnull, os.O_WRONLY, 0)]
usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)[2]
print(time.perf_counter() - started, usage.ru_maxrss, file=sys.stderr)
"""


def measure(command, env=None):
    """Run a command. Return its wall seconds, the peak resident megabytes of its largest process, and its output."""
    launch = [sys.executable, "-S", "-c", _LAUNCHER, *command]
    done = subprocess.run(launch, capture_output=True, env=os.environ | (env or {}), check=True)
    seconds, peak = map(float, done.stderr.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), done.stdout


def module(name, functions, factor):
    """Return the source of a made-up Python module. Each function has ten lines, of which `factor` alters two."""
    return "".join(
        f"def {name}_charge_{n}(order, discount=None):\n"
        f'    """The amount to charge for step {n} of an order."""\n'
        f"    subtotal = sum(item.price * item.quantity for item in order)\n"
        f"    surcharge = round(subtotal * {factor} / 100, 2)\n"
        f"    if discount is not None:\n"
        f"        subtotal -= min(discount, subtotal)\n"
        f"    shipping = 0 if subtotal > {factor} * 50 else 4.95\n"
        f"    return subtotal + surcharge + shipping\n\n\n"
        for n in range(functions)
    )
