"""Tasks on an uploaded table that store nothing."""

from collections.abc import Callable
from typing import Any

from lowdim.analysis import preview as previewing
from lowdim.analysis.file_parts import file_parts
from lowdim.io.dataset import Dataset
from lowdim.io.writers import dumps, write_json
from lowdim.methods.summary import Record
from lowdim.server.tasks import multipart
from lowdim.server.tasks.replies import Reply, encoder_for
from lowdim.server.tasks.upload import Upload
from lowdim.spool import Blob
from lowdim.table import Table


def table(function: Callable[[Dataset, Any], Table], upload: Upload[Any]) -> Reply:
    """Give the table that a function makes of a dataset."""
    dataset, options = upload.unpack()
    encoder = encoder_for(options.format, upload.accept)
    return Reply.of([function(dataset, options)], encoder)


def record(function: Callable[[Dataset, Any], Record], upload: Upload[Any]) -> Reply:
    """Give the record that a function makes of a dataset, as JSON."""
    return Reply.of_json(function(*upload.unpack()).model_dump())


def preview(upload: Upload[previewing.PreviewOptions]) -> Reply:
    """Give how a table is read, with its first rows as the member `head`."""
    facts, head = previewing.preview(*upload.unpack())
    return Reply([Blob(dumps(facts.model_dump())[:-1] + b',"head":'), *write_json([head]), Blob(b"}")])


def preview_files(upload: Upload[Any]) -> Reply:
    """Give what each of a form's files is for."""
    upload.query_options()  # It refuses any, since the route takes none.
    parts = file_parts(multipart.files_named("file", upload.body, upload.content_type))
    return Reply.of_json(parts.model_dump())
