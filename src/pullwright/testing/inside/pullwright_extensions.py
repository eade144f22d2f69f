"""Builds a wheel with the back end that the argument names, and puts its compiled modules among the sources."""

import importlib
import os
import sys
import tempfile
import zipfile
from functools import reduce


def source_root(member: str) -> str:
    """Return the folder that holds the package of a file in the wheel."""
    package = os.path.dirname(member)
    for root in ("src", "lib", "python"):
        if package and os.path.isdir(os.path.join(root, package)):
            return root
    return "."


def main() -> None:
    module, _, attribute = sys.argv[1].partition(":")
    backend = reduce(getattr, filter(None, attribute.split(".")), importlib.import_module(module))
    folder = tempfile.mkdtemp()
    with zipfile.ZipFile(os.path.join(folder, backend.build_wheel(folder))) as wheel:
        compiled = [name for name in wheel.namelist() if name.endswith((".so", ".dylib"))]
        # Some projects go on without an extension that does not compile, and then skip its tests.
        if not compiled:
            sys.exit("Error: the build compiled no extension module")
        for member in compiled:
            wheel.extract(member, source_root(member))


if __name__ == "__main__":
    main()
