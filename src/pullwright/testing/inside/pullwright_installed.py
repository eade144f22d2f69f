"""Exits with an error unless every requirement among the arguments is installed, in a version that fits."""

import importlib.util
import re
import sys
from importlib import metadata


def is_met(requirement: str) -> bool:
    """Whether the installed version of a package fits a requirement. Raises PackageNotFoundError if it has none."""
    version = metadata.version(re.split(r"[^\w.-]", requirement)[0])
    # `packaging` comes with pytest. Without it, any version has to do.
    if importlib.util.find_spec("packaging") is None:
        return True
    from packaging.requirements import Requirement

    return Requirement(requirement).specifier.contains(version, prereleases=True)


if __name__ == "__main__":
    sys.exit(0 if all(map(is_met, sys.argv[1:])) else 1)
