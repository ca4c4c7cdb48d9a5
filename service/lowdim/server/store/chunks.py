"""The parts of stored models, in chunks with a checksum each."""

import zlib
from collections.abc import Iterator

import sqlalchemy as sql
from sqlalchemy import Connection

from lowdim.server.store.schema import chunks
from lowdim.spool import Blob

CHUNK = 2**20
_INSERT = chunks.insert()


class Broken(Exception):
    """A chunk is gone, or fails its checksum."""


def write(connection: Connection, model_id: str, part: str, content: Blob) -> None:
    """Store a part."""
    for number, data in enumerate(content.chunks(CHUNK)):
        place = {"model_id": model_id, "part": part, "number": number}
        connection.execute(_INSERT, {**place, "data": data, "checksum": checksum(data, *place.values())})


def read(connection: Connection, model_id: str, part: str, size: int) -> Iterator[bytes]:
    """Give the chunks of a part of so many bytes."""
    query = sql.select(chunks.c.data, chunks.c.checksum).where(chunks.c.model_id == model_id, chunks.c.part == part)
    for number in range(-(-size // CHUNK)):
        row = connection.execute(query.where(chunks.c.number == number)).first()
        if row is None or not isinstance(row.data, bytes) or row.checksum != checksum(row.data, model_id, part, number):
            raise Broken
        yield row.data


def checksum(data: bytes, *place: object) -> int:
    """Give a CRC of bytes and their place, so that bytes in the wrong row are damage too."""
    return zlib.crc32(data, zlib.crc32(" ".join(map(str, place)).encode()))
