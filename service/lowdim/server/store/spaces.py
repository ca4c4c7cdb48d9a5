"""The store as one space sees it. A request has no other way to it, and every query by name needs a space."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Concatenate, ParamSpec, TypeVar

from sqlalchemy import Connection

from lowdim.persistence.container import PackedModel, Parts
from lowdim.server.store.catalog import Catalog
from lowdim.server.store.database import Database

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
InSpace = Callable[Concatenate[Connection, str, Arguments], Result]


@dataclass(slots=True)
class Space:
    """The models and aliases of one space. Those of others are not there."""

    name: str
    _database: Database
    _catalog: Catalog

    async def read(self, work: InSpace[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        """Run short work that only reads, on a connection and this space's name."""
        return await self._database.read(work, self.name, *args, **kwargs)

    async def write(
        self, work: InSpace[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Run work in one transaction, on a connection and this space's name."""
        return await self._database.write(work, self.name, *args, **kwargs)

    async def clean_up(
        self, work: InSpace[Arguments, Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """Do as `write` does, also on a full disk."""
        return await self._database.clean_up(work, self.name, *args, **kwargs)

    async def resolve(self, reference: str) -> str:
        """Give the ID that an ID or an alias stands for."""
        return await self._catalog.resolve(self.name, reference)

    async def open(self, reference: str, parts: Parts, *, fresh: bool = False) -> PackedModel:
        """Give these parts of a model. Whatever builds on it asks for a `fresh` answer."""
        return await self._catalog.open(self.name, reference, parts, fresh=fresh)
