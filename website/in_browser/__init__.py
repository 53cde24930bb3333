"""The site's own Python that runs in a visitor's browser. worker.js calls a module's `reply`."""

import json
import time
from collections.abc import Callable
from typing import Any

from minirc.autograd.support.modes import switched
from minirc.checker import search_seconds
from minirc.errors import InputError

HURRIED_SEARCH = 0.3  # seconds


def replying(*actions: Callable[..., Any]) -> Callable[[str, str], str]:
    """A `reply` that calls the function of that name, with JSON in and JSON out."""
    by_name = {action.__name__: action for action in actions}

    def reply(action: str, request: str) -> str:
        try:
            return json.dumps(by_name[action](**json.loads(request)))
        except InputError as error:
            return json.dumps({"error": str(error)})

    return reply


def hurried(check: Callable[..., dict[str, Any]]) -> Callable[..., dict[str, Any]]:
    """`check` with a short search for the faulty line, so that the verdict is not kept waiting.

    If that may have cut the search short, the page then asks for the whole check.
    """

    def hurried_check(**request: Any) -> dict[str, Any]:
        started = time.monotonic()
        with switched(search_seconds, HURRIED_SEARCH):
            finding = check(**request)
        was_slow = time.monotonic() - started > HURRIED_SEARCH
        return finding | {"mayFindMore": was_slow and finding["status"] == "wrong"}

    return hurried_check
