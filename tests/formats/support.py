import io

from lowdim.formats.reading import read_whole
from lowdim.formats.upload import unpack
from lowdim.models import distances
from lowdim.models.options import Reading
from lowdim.spool import Blob


def read(body, purpose="features", **options):
    reading = Reading(**options)
    upload = unpack(Blob(body.encode() if isinstance(body, str) else body), "")
    table = read_whole(upload.open(reading, purpose), reading, purpose).table
    return distances.as_square(table) if purpose == "distances" else table


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()
