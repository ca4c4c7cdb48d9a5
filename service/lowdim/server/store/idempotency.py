"""A request that may come twice."""

from dataclasses import dataclass

from lowdim.errors import InvalidOption


@dataclass(frozen=True)
class IdempotencyKey:
    """Digests of a request's `Idempotency-Key`, and of what the request asks."""

    digest: str
    fingerprint: str

    def require_same(self, fingerprint: str) -> None:
        """Refuse the key if an earlier request used it for other content."""
        if fingerprint != self.fingerprint:
            raise InvalidOption("This Idempotency-Key was used for other content. Send a new key with each request.")
