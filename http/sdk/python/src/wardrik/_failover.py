"""Which node to try, and when. It sends nothing and never sleeps, so both clients share it."""

import os
import random
import time
from collections.abc import Iterator, Sequence

from ._errors import Unavailable, WardrikError, error

DEFAULT_RETRY_FOR = 30.0
# A cluster that has never answered is more often a wrong address.
FIRST_RETRY_FOR = 2.0


class Nodes:
    def __init__(self, url: str | Sequence[str] | None, token: str | None, retry_for: float | None) -> None:
        given = url or os.environ.get("WARDRIK_URL") or "http://127.0.0.1:4747"
        self.urls = [one.strip().rstrip("/") for one in (given.split(",") if isinstance(given, str) else given)]
        if not all(one.startswith(("http://", "https://")) for one in self.urls):
            raise error("invalid_request", "url: each node's address must begin with http:// or https://")
        token = (os.environ.get("WARDRIK_TOKEN", "") if token is None else token).strip()
        if not (token.isascii() and token.isprintable()):
            raise error("unauthorized", "token: has a character that no token has")
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        self.retry_for = retry_for
        self.reached = False

    def pass_over(self, url: str) -> None:
        """Makes the node after this one the first to be tried."""
        urls = self.urls
        if urls[0] == url:
            self.urls = [*urls[1:], url]


class Attempts:
    """Yields each node in turn with the seconds to wait first, round after round. It raises when the time is spent."""

    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._failures: dict[str, Unavailable] = {}
        self._since = 0.0  # of the first failure, since the wait before it may have been a healthy one

    def __iter__(self) -> Iterator[tuple[str, float]]:
        wait, rounds = 0.0, 0
        while True:
            for url in self._nodes.urls:
                yield url, wait
                wait = 0
            if time.monotonic() - self._since >= self._limit():
                tried = ", ".join(f"{url} ({failure})" for url, failure in self._failures.items())
                raise error("unavailable", f"no node could serve the request; tried {tried}")
            wait, rounds = backoff(rounds), rounds + 1

    def failed(self, url: str, failure: Unavailable) -> None:
        self._since = self._since or time.monotonic()
        self._failures[url] = failure
        self._nodes.pass_over(url)

    def _limit(self) -> float:
        if self._nodes.retry_for is not None:
            return self._nodes.retry_for
        return DEFAULT_RETRY_FOR if self._nodes.reached else FIRST_RETRY_FOR


def backoff(failures: int) -> float:
    """Longer after each failure, up to a second, and by chance so that clients spread out."""
    return min(0.05 * (1 << min(failures, 5)), 1.0) * random.uniform(0.5, 1)


def unknown_outcome(url: str, failure: Unavailable) -> WardrikError:
    advice = "the request may have taken effect; check before sending it again"
    return error("unavailable", f"{url} failed ({failure}), and {advice}", failure.status)
