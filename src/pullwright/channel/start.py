"""The daemon's entry point. Of many that start at once, all but one exit before anything heavy is imported."""

import os
import sys

from pullwright import __version__
from pullwright.channel.home import ChannelHome, version_key
from pullwright.channel.settings import load_settings
from pullwright.domain.errors import PullwrightError


def main() -> int:
    """Run the daemon, unless one is running or a newer version is in use, and return the exit code."""
    os.umask(0o077)
    try:
        settings = load_settings(os.environ)
        home = ChannelHome(settings.state_dir)
        home.prepare()
        if home.newest_in_use() <= version_key(__version__) and home.become_daemon():
            from pullwright.channel.daemon import run

            run(home, settings)
    except PullwrightError as error:
        print(error.cause, error.remedy, file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    code = main()
    sys.stderr.flush()
    # A request that is under way must not keep the lock from our successor.
    os._exit(code)
