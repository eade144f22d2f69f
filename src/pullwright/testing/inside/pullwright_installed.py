"""Exits with an error unless every distribution that the arguments name is installed."""

import sys
from importlib import metadata

if __name__ == "__main__":
    for name in sys.argv[1:]:
        metadata.distribution(name)
