"""The `lowdim` command. Each subcommand imports what it needs only when it runs."""

import argparse
import signal
import sys
from pathlib import Path

from lowdim import __version__
from lowdim.errors import Error

ANALYSES = {
    "pca": "fit a PCA, and print the coordinates",
    "pcoa": "fit a PCoA, and print the coordinates",
    "transform": "print the coordinates of new rows under a saved model",
}


def main() -> None:
    """Run the command that the program's arguments name."""
    try:
        if sys.argv[1:2] and sys.argv[1] in ANALYSES:
            from lowdim.cli import analyses

            signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # So that `| head` ends it quietly.
            analyses.run(sys.argv[1], ANALYSES[sys.argv[1]], sys.argv[2:])
        else:
            _operate(_parser().parse_args())
    except (Error, OSError) as error:
        sys.exit(f"lowdim: {error}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lowdim", description="Exact PCA and PCoA, of files or as a REST service.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in ANALYSES.items():
        commands.add_parser(name, help=summary)
    serving = commands.add_parser("serve", help="run the service", epilog="Other settings are LOWDIM_* variables.")
    serving.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    serving.add_argument("--port", type=int, default=8000, help="(default: %(default)s)")
    serving.add_argument("--workers", type=int, default=1, help="server processes (default: %(default)s)")
    commands.add_parser("backup", help="copy the SQLite store, even while it is served").add_argument("file", type=Path)
    commands.add_parser("openapi", help="print the OpenAPI document")
    return parser


def _operate(arguments: argparse.Namespace) -> None:
    from lowdim.server import command

    match arguments.command:
        case "serve":
            command.serve(command.read_settings(), arguments.host, arguments.port, arguments.workers)
        case "backup":
            command.backup(command.read_settings(), arguments.file)
        case "openapi":
            command.print_openapi()
