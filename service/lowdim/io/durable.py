"""Making what was written outlive a power cut."""

import errno
import fcntl
import os
from contextlib import suppress
from pathlib import Path


def sync(path: str | Path) -> None:
    """Put a file's bytes on the disk, or a folder's names."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if hasattr(fcntl, "F_FULLFSYNC"):  # On macOS, fsync stops at the drive's cache.
            with suppress(OSError):  # Network filesystems have only fsync.
                fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
                return
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some filesystems cannot sync a folder.
            raise
    finally:
        os.close(descriptor)
