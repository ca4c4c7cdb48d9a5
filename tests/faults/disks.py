"""Small disks: a real one where a tmpfs can be mounted, and a simulated one for this process alone."""

import _sqlite3
import ctypes
import errno
import os
import shutil
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import pytest

from lowdim.spool import size_of

_PWRITE = ctypes.CFUNCTYPE(
    ctypes.c_ssize_t, ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int64, use_errno=True
)


class _Vfs(ctypes.Structure):
    """`sqlite3_vfs`, as far as the hook that SQLite has for injecting faults."""

    _fields_ = (
        ("numbers", ctypes.c_int * 3),
        ("others", ctypes.c_void_p * 16),
        ("set_system_call", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)),
    )


@contextmanager
def mounted(folder, size):
    command = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder]
    if not shutil.which("mount") or subprocess.run(command, capture_output=True).returncode:
        pytest.skip("a tmpfs cannot be mounted here")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def simulated(folder, size):
    """SQLite and `posix_fallocate` cannot take the folder's files past `size` bytes in all."""
    find = getattr(ctypes.CDLL(getattr(_sqlite3, "__file__", None)), "sqlite3_vfs_find", None)
    if find is None or not hasattr(os, "posix_fallocate"):
        pytest.skip("a disk cannot be simulated here")
    find.restype = ctypes.POINTER(_Vfs)
    vfs, allocate = find(None), os.posix_fallocate

    def fits(descriptor, end):
        growth = end - os.fstat(descriptor).st_size
        return growth <= 0 or growth <= size - size_of(folder)

    @_PWRITE
    def pwrite(descriptor, data, count, start):
        if fits(descriptor, start + count):
            return os.pwrite(descriptor, ctypes.string_at(data, count), start)
        ctypes.set_errno(errno.ENOSPC)
        return -1

    def fallocate(descriptor, start, count):
        if not fits(descriptor, start + count):
            raise OSError(errno.ENOSPC, "No space left on device")
        allocate(descriptor, start, count)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "posix_fallocate", fallocate)
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=size - size_of(folder)))
        for name in (b"pwrite", b"pwrite64"):
            vfs.contents.set_system_call(vfs, name, ctypes.cast(pwrite, ctypes.c_void_p))
        try:
            yield folder
        finally:
            vfs.contents.set_system_call(vfs, None, None)


def fill(folder):
    """Take what is left of the disk, as another program might."""
    with suppress(OSError), (folder / "other").open("ab", buffering=0) as file:
        file.write(bytes(shutil.disk_usage(folder).free))
