"""Models by ID or alias, from memory where that is safe. A model never changes, so only its name can go stale."""

import asyncio
import mmap
import os
import re
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from cachetools import LRUCache

from lowdim.errors import Error, NotFound
from lowdim.methods.options import ALIAS_PATTERN
from lowdim.persistence.container import PackedModel, Parts
from lowdim.server.store import expiry, models
from lowdim.server.store.database import Database
from lowdim.server.store.paging import microseconds
from lowdim.server.store.refusals import Clash
from lowdim.spool import disk

TRUST_SECONDS = 0.5  # How long another host's delete or moved alias may go unseen.
SWEEP_SECONDS = 2
CACHE_BYTES, MOST_NAMES = 2**26, 10_000

Key = tuple[str, str, Parts]
"""A space, a model's ID, and some of its parts."""


class _Resolved(NamedTuple):
    """What a name stood for. It holds until a time, and while the host's mark of changes stays the same."""

    model_id: str
    until: float
    changes: bytes


def _weight(model: PackedModel) -> int:
    """Give what a model counts for in the cache. Unpacked labels outgrow their bytes, and a file costs only disk."""
    sizes = (
        4 * part.size if isinstance(part.content, bytes) else 2**21 + part.size // 64 for part in model.parts.values()
    )
    weight = min(CACHE_BYTES // 2, 2**14 + 4 * len(model.summary_json) + sum(sizes))
    on_disk = sum(part.size for part in model.parts.values() if not isinstance(part.content, bytes))
    return max(weight, int(CACHE_BYTES * on_disk / (disk.n_bytes / 8)))  # The cache may fill an eighth of that budget.


def require_plain(reference: str, missing: Callable[[str], Exception]) -> str:
    """Give a name back if it could name anything. Any other need not reach the database."""
    if not re.fullmatch(ALIAS_PATTERN, reference):
        raise missing(reference)
    return reference


def _trusted_for(expires_at: int | None) -> float:
    """Give the seconds for which a name may be remembered. A model found after its time is held by an alias."""
    left = (expires_at or 0) - microseconds()
    return TRUST_SECONDS if left < -TRUST_SECONDS * 1e6 else min(TRUST_SECONDS, left / 1e6)


class Catalog:
    """One server process's cache of names and models."""

    def __init__(self, database: Database, data_dir: Path) -> None:
        self._database = database
        self._names: dict[tuple[str, str], _Resolved] = {}
        self._models: LRUCache[Key, PackedModel] = LRUCache(CACHE_BYTES, _weight)
        self._loading: dict[Key, asyncio.Future[PackedModel]] = {}
        with (data_dir / "locks" / "changes").open("a+b") as file:  # Tells this host's other processes at once.
            if not file.tell():
                file.write(bytes(8))
                file.flush()
            self._changes = mmap.mmap(file.fileno(), 8)

    async def open(self, space: str, reference: str, parts: Parts, *, fresh: bool = False) -> PackedModel:
        """Give these parts of a model. An alias whose model is gone has moved, and is asked again."""
        model_id = await self.resolve(space, reference, fresh=fresh)
        while True:
            try:
                return await self._load(space, model_id, parts)
            except NotFound:
                model_id = await self.resolve(space, reference, fresh=True)

    async def resolve(self, space: str, reference: str, *, fresh: bool = False) -> str:
        """Give the ID that a name stands for. Whatever builds on a model asks for a `fresh` answer."""
        now, changes = time.monotonic(), self._changes[:]
        known = self._names.get((space, reference))
        if fresh or known is None or known.until < now or known.changes != changes:
            require_plain(reference, models.missing)
            model_id, expires_at = await self._database.read(models.resolve, space, reference)
            if len(self._names) > MOST_NAMES:
                self._names.clear()
            known = self._names[space, reference] = _Resolved(model_id, now + _trusted_for(expires_at), changes)
        return known.model_id

    async def _load(self, space: str, model_id: str, parts: Parts) -> PackedModel:
        """Give these parts of the model with an ID. Requests that want the same parts share one read."""
        key = space, model_id, parts
        if (model := self._models.get(key)) is None:
            if key not in self._loading:
                self._loading[key] = asyncio.ensure_future(
                    self._database.read_at_length(partial(models.load, space=space, model_id=model_id, wanted=parts))
                )
                self._loading[key].add_done_callback(lambda _: self._loading.pop(key))
            model = await asyncio.shield(self._loading[key])
            if _weight(model) <= CACHE_BYTES:
                self._models[key] = model
        return model

    def changed(self, *deleted: str) -> None:
        """Make this host's processes forget names, after a delete or after an alias has moved."""
        self._changes[:] = os.urandom(8)
        for key in [key for key in self._models if key[1] in deleted] if deleted else []:
            del self._models[key]

    async def keep_expiring(self) -> None:
        """Delete expired models every few seconds. Any number of servers may do so at once."""
        while True:
            await asyncio.sleep(SWEEP_SECONDS)
            with suppress(Error, Clash):  # The database may be away, and the models are hidden meanwhile.
                while await self._database.read(expiry.is_due) and await self._delete_some():
                    await self._database.erase()

    async def _delete_some(self) -> bool:
        deleted = await self._database.clean_up(models.delete_expired)
        self.changed(*deleted)
        return bool(deleted)
