"""A request that may come twice."""

from dataclasses import dataclass

from lowdim.errors import InvalidOption


@dataclass(frozen=True)
class IdempotencyKey:
    """Digests of its Idempotency-Key, and of what it asks."""

    key: str
    fingerprint: str
    parent: str | None = None
    """The ID or alias that the request was sent to, if it builds on a model."""

    def require_same(self, fingerprint: str) -> None:
        if fingerprint != self.fingerprint:
            raise InvalidOption("This Idempotency-Key was used for other content. Send a new key with each request.")
