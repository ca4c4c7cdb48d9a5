"""A spec as a picture, with no browser and no network."""

import os
import pickle
import subprocess
import sys
from typing import Any

from lowdim.errors import Error
from lowdim.plots.style import VEGA_LITE

_CALL = """
import pickle, sys
sys.path[:] = sys.argv[1:]
import vl_convert
name, arguments = pickle.load(sys.stdin.buffer)
pickle.dump(getattr(vl_convert, name)(**arguments), sys.stdout.buffer)
"""
_is_inherited = False


def _note_fork() -> None:
    global _is_inherited
    _is_inherited = "vl_convert" in sys.modules


os.register_at_fork(after_in_child=_note_fork)


def render(spec: bytes, format: str) -> bytes:
    """A Vega-Lite spec as an SVG, a PDF or a PNG."""
    scale = {"scale": 2} if format == "png" else {}
    return _convert(f"vegalite_to_{format}", vl_spec=spec.decode(), allowed_base_urls=[], **scale)


def browser_bundle() -> bytes:
    """Vega, Vega-Lite and vega-embed for the explorer, in the versions that `render` uses."""
    return _convert("javascript_bundle")


def _convert(name: str, **arguments: Any) -> bytes:
    """Call a function of vl-convert.

    It starts its threads once. A forked child would wait for them for ever, so it makes the call in a new interpreter.
    """
    arguments["vl_version"] = VEGA_LITE
    if _is_inherited:
        command = [sys.executable, "-P", "-c", _CALL, *map(str, sys.path)]
        call = subprocess.run(command, input=pickle.dumps((name, arguments)), capture_output=True)
        if call.returncode:
            raise Error(f"The plot could not be drawn: {call.stderr.decode(errors='replace')[-500:]}")
        result = pickle.loads(call.stdout)
    else:
        import vl_convert

        result = getattr(vl_convert, name)(**arguments)
    return result.encode() if isinstance(result, str) else bytes(result)
