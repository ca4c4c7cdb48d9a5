import io

from lowdim.io.dataset import Dataset
from lowdim.io.distances.square import as_square
from lowdim.io.options import Reading
from lowdim.io.reading import read_whole


def read(body, purpose="features", **options):
    reading = Reading(**options)
    dataset = Dataset.of(body.encode() if isinstance(body, str) else body)
    table = read_whole(dataset.open(reading, purpose), reading, purpose)
    return as_square(table) if purpose == "distances" else table


def saved(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()
