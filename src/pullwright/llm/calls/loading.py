"""Importing a provider's library, which takes seconds, ahead of its first use."""

import gc
import importlib
import threading
from collections.abc import Iterable

from pullwright.llm.spec import ModelSpec

# The libraries import themselves in circles, which is safe in one thread at a time.
_importing = threading.Lock()


def preload(specs: Iterable[ModelSpec]) -> None:
    """Import what calling these models needs, and no other provider's library. Call it on a thread."""
    families = {"claude" if spec.route.protocol == "messages" else "openai_style" for spec in specs}
    with _importing:
        # They make a great many objects and no garbage, so collecting meanwhile would only slow them.
        gc.disable()
        try:
            for module in ("genai_prices.data", *(f"pullwright.llm.calls.{family}" for family in families)):
                importlib.import_module(module)
        finally:
            gc.enable()
