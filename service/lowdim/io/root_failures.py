"""What a root's failure means: the caller is told whether to try again, and the log gets the cause."""

import errno
import os
import re

from lowdim.errors import PeerFailure, quoted

NO_BUCKET = "names a bucket that does not exist"
# What only the operator can mend. Arrow gives S3's codes only in its message.
_LASTING = {
    "NO_SUCH_BUCKET": NO_BUCKET,
    "ACCESS_(DENIED|KEY)|SIGNATURE|TOKEN|status 40[13]": "refuses this server's key, or the key lacks a right",
    "status (301|400)": "is not set up as its bucket needs, as with a wrong region",
    "EACCES|EPERM|EROFS": "does not give this server the right to do that",
}


def lasting(name: str, fault: str, cause: str) -> PeerFailure:
    """Give the error for a root that is set up wrongly."""
    return PeerFailure(f"The root {quoted(name)} {fault}. {PeerFailure.LASTING}", f"root {name}: {cause}")


def failure_of(name: str, error: OSError) -> PeerFailure:
    """Give the error for a failure of a root's filesystem."""
    cause = _cause(error)
    for pattern, fault in _LASTING.items():
        if re.search(pattern, cause):
            return lasting(name, fault, cause)
    detail = "cannot be read or written now. Try again."
    if error.errno == errno.ENOENT:
        detail = "lacks a file or folder that was just there. It was removed, or a Dask worker does not have this root."
    return PeerFailure(f"The root {quoted(name)} {detail}", f"root {name}: {cause}")


def _cause(error: OSError) -> str:
    """Leave out the path, which is the caller's, and which no log may hold."""
    if error.errno:
        return f"{errno.errorcode.get(error.errno)} ({os.strerror(error.errno)})"
    if re.match("Bucket '.*' not found", str(error)):
        return "NO_SUCH_BUCKET"
    found = re.findall(r"AWS Error [\w ()]+? during \w+ operation(?:: curlCode: \d+, [\w ']+)?", str(error))
    return found[-1] if found else type(error).__name__
