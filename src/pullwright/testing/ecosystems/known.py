"""The list of ecosystems."""

from pullwright.testing.definitions import Ecosystem
from pullwright.testing.ecosystems import cargo, cmake, go, jvm, node, php, python, ruby

# Those whose runners write reports come first, since their readers are tried in this order.
ECOSYSTEMS = tuple(module.ECOSYSTEM for module in (node, ruby, go, python, cargo, jvm, cmake, php))


def ecosystem_of(path: str) -> Ecosystem | None:
    """Return the ecosystem that a source file belongs to."""
    return next((ecosystem for ecosystem in ECOSYSTEMS if path.endswith(ecosystem.suffixes)), None)
