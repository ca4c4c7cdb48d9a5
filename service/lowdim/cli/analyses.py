"""`lowdim pca`, `pcoa` and `transform`. Their flags are made from the API's own options."""

import argparse
import shlex
import sys
from pathlib import Path
from typing import Any, get_args, get_origin

from lowdim import library
from lowdim.analysis.projection import TransformOptions
from lowdim.errors import Error, Fix, InvalidOption
from lowdim.io import attachments
from lowdim.io.writers import ENCODERS
from lowdim.methods.model import Model
from lowdim.methods.pca import PcaOptions
from lowdim.methods.pcoa import PcoaOptions
from lowdim.options import Options, parse_options
from lowdim.plots import PLOTS
from lowdim.table import Table

OPTIONS: dict[str, type[Options]] = {"pca": PcaOptions, "pcoa": PcoaOptions, "transform": TransformOptions}
SHOWN_COMPONENTS = 10


def run(command: str, summary: str, words: list[str]) -> None:
    """Run one of the commands. The table goes to standard output, and all else to standard error."""
    arguments = _parser(command, summary).parse_args(words)
    try:
        given = parse_options(OPTIONS[command], arguments.options, {}).model_dump(exclude_unset=True)
        table = sys.stdin.buffer.read() if arguments.table == "-" else arguments.table
        if command == "transform":
            _print(library.load(arguments.model).transform(table, **given), arguments.format)
        else:
            _fit(command, table, given, arguments)
    except Error as problem:
        raise problem.reworded("\n".join([problem.detail, *map(_as_flags, problem.fixes)])) from None


def _fit(command: str, table: Any, given: dict[str, Any], arguments: argparse.Namespace) -> None:
    if arguments.group and not arguments.plot:
        raise InvalidOption("--group colours a plot. Add --plot scatter.png, or leave it out.")
    if "align_to" in given:
        given["align_to"] = library.load(given["align_to"])
    given |= {name: getattr(arguments, name) for name in attachments.NAMES if name in arguments}
    model = (library.pca if command == "pca" else library.pcoa)(table, **given)
    print(_describe(model), file=sys.stderr)
    if arguments.save:
        model.save(arguments.save)
    for path in arguments.plot:
        kind = next((kind for kind in PLOTS if kind in path.stem.lower()), "scatter")
        colouring = {"group": arguments.group} if arguments.group and "group" in PLOTS[kind].options else {}
        model.plot(kind, path, **colouring)
    if model.rows is not None:
        coordinates = model.coordinates
        _print(Table(coordinates.values, coordinates.index, coordinates.columns), arguments.format)


def _parser(command: str, summary: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=f"lowdim {command}", description=f"{summary[0].upper()}{summary[1:]}.", allow_abbrev=False
    )
    if command == "transform":
        parser.add_argument("model", type=Path, help="a file from --save, or a server's export")
    parser.add_argument("table", help="a file in any format that lowdim reads, or - for standard input")
    parser.add_argument("--format", choices=ENCODERS, default="csv", help="of the output (default: %(default)s)")
    if command != "transform":
        parser.add_argument("--metadata", type=Path, metavar="FILE", help="a table about the samples, joined by label")
        parser.add_argument("--feature-metadata", type=Path, metavar="FILE", help="a table about the features")
        parser.add_argument("--save", type=Path, metavar="FILE", help="write the model")
        kinds = f"draw a .png or .svg of the kind that is in its name ({', '.join(PLOTS)}), or else a scatter"
        parser.add_argument("--plot", type=Path, metavar="FILE", action="append", default=[], help=kinds)
        parser.add_argument("--group", metavar="COLUMN", help="the metadata column that colours the plots")
    if command == "pcoa":
        parser.add_argument("--tree", type=Path, metavar="FILE", help="for UniFrac: Newick, or a .qza of it")
    parser.set_defaults(options=[])
    _add_options(parser.add_argument_group("options of the API"), OPTIONS[command])
    return parser


class _Collect(argparse.Action):
    """Gathers flags as the pairs of a query string. A switch stands for true, and with `--no-` for false."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        is_negated = (flag or "").startswith("--no-")
        namespace.options.append((self.dest, str(not is_negated) if self.nargs == 0 else values))


def _add_options(group: Any, kind: type[Options]) -> None:
    for name, field in kind.model_fields.items():
        if name in library.SERVER_ONLY:
            continue
        flags = dict.fromkeys([f"--{name.replace('_', '-')}", f"--{name}"])
        settings: dict[str, Any] = {"help": (field.description or "").replace("`", "").replace("%", "%%")}
        if _is_switch(field.annotation):
            flags[f"--no-{name.replace('_', '-')}"], settings["nargs"] = None, 0
        else:
            settings["metavar"] = _choices(field.annotation) or (
                "LIST" if get_origin(field.annotation) is tuple else "VALUE"
            )
        group.add_argument(*flags, dest=name, action=_Collect, **settings)


def _is_switch(annotation: Any) -> bool:
    return bool in (annotation, *get_args(annotation))


def _choices(annotation: Any) -> str:
    """Give the words that an option takes, or nothing if it takes others too."""
    members = [member for member in get_args(annotation) if member is not type(None)]
    words = [member if isinstance(member, str) else _choices(member) for member in members]
    return "|".join(words) if words and all(words) else ""


def _as_flags(fix: Fix) -> str:
    words = []
    for name, value in fix.items():
        flag = name.replace("_", "-")
        fields = [kind.model_fields[name] for kind in OPTIONS.values() if name in kind.model_fields]
        if any(_is_switch(field.annotation) for field in fields):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}={item}" for item in (value if isinstance(value, list) else [value])]
    return f"  Try: {shlex.join(words)}"


def _describe(model: Model) -> str:
    summary = model.summary
    features = "" if summary.n_features is None else f" × {summary.n_features:,} features"
    lines = [f"{summary.method.upper().replace('O', 'o')} of {summary.n_samples:,} samples{features}"]
    if summary.input.metadata_columns:
        lines.append(f"Metadata: {', '.join(summary.input.metadata_columns)}")
    components = zip(summary.components, summary.explained_variance_ratio, summary.eigenvalues, strict=True)
    lines += [f"  {name:<6}{ratio:7.1%}  eigenvalue {value:.6g}" for name, ratio, value in components][
        :SHOWN_COMPONENTS
    ]
    return "\n".join(lines + [f"Warning: {warning.detail}" for warning in summary.warnings])


def _print(table: Table, format: str) -> None:
    for blob in ENCODERS[format].write([table]):
        sys.stdout.buffer.writelines(blob.chunks())
