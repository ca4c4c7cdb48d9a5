import io

from lowdim.io.layout.square import as_square
from lowdim.io.options import Reading
from lowdim.io.reading import read_whole
from lowdim.server.tasks.upload import unpack
from lowdim.spool import Blob


def read(body, purpose="features", **options):
    reading = Reading(**options)
    upload = unpack(Blob(body.encode() if isinstance(body, str) else body), "")
    table = read_whole(upload.open(reading, purpose), reading, purpose)
    return as_square(table) if purpose == "distances" else table


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()
