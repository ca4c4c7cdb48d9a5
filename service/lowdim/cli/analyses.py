"""`lowdim pca`, `pcoa` and `transform`. Their flags are made from the API's own options."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from lowdim import library
from lowdim.analysis.projection import TransformOptions
from lowdim.errors import Error, Fix, InvalidOption
from lowdim.io import attachments
from lowdim.io.writers import ENCODERS
from lowdim.methods.model import Model
from lowdim.methods.pca import PcaOptions
from lowdim.methods.pcoa import PcoaOptions
from lowdim.options import Options, is_list, parse_options
from lowdim.plots import PLOTS
from lowdim.plots.query import PlotQuery
from lowdim.plots.style import about_shares
from lowdim.preprocessing.options import NewRows
from lowdim.table import Table

OPTIONS: dict[str, type[Options]] = {"pca": PcaOptions, "pcoa": PcoaOptions, "transform": TransformOptions}
SHOWN_COMPONENTS = 10
PLOT_FLAGS = ("group", "symbol", "labels", "ellipses", "arrows", "feature_labels", "colors", "title", "width", "height")

Drawing = tuple[str, Path, dict[str, str]]
"""A plot's kind, file and options."""


def run(command: str, summary: str, words: list[str]) -> None:
    """Run one of the commands. The table goes to standard output, and all else to standard error."""
    arguments = _parser(command, summary).parse_args(words)
    try:
        given = parse_options(OPTIONS[command], arguments.options, {}).model_dump(exclude_unset=True)
        table = sys.stdin.buffer.read() if arguments.table == "-" else arguments.table
        plots = _plots(arguments)
        if command == "transform":
            _transform(table, given, plots, arguments)
        else:
            _fit(command, table, given, plots, arguments)
    except Error as problem:
        raise problem.reworded(_with_fixes(problem.detail, problem.fixes)) from None


def _plots(arguments: argparse.Namespace) -> list[Drawing]:
    """Give each `--plot` the kind that is in its name, and those of the flags that bear on that kind."""
    given = {name: value for name in PLOT_FLAGS if (value := getattr(arguments, name)) is not None}
    kinds = [next((kind for kind in PLOTS if kind in path.stem.lower()), "scatter") for path in arguments.plot]
    for name in given:
        if not any(name in PLOTS[kind].options for kind in kinds):
            example = next(kind for kind in PLOTS if name in PLOTS[kind].options)
            raise InvalidOption(f"{_flag(name)} is for a plot. Add --plot {example}.png, or leave it out.")
    return [
        (kind, path, {name: value for name, value in given.items() if name in PLOTS[kind].options})
        for kind, path in zip(kinds, arguments.plot, strict=True)
    ]


def _transform(table: Any, given: dict[str, Any], plots: list[Drawing], arguments: argparse.Namespace) -> None:
    model, reading = library.load(arguments.model), {name: given[name] for name in given.keys() & NewRows.model_fields}
    for kind, path, options in plots:
        model.plot(kind, path, table, **options, **reading)
    _print(model.transform(table, **given), arguments.format)


def _fit(command: str, table: Any, given: dict[str, Any], plots: list[Drawing], arguments: argparse.Namespace) -> None:
    if "align_to" in given:
        given["align_to"] = library.load(given["align_to"])
    given |= {name: getattr(arguments, name) for name in attachments.NAMES if name in arguments}
    model = (library.pca if command == "pca" else library.pcoa)(table, **given)
    print(_describe(model), file=sys.stderr)
    if arguments.save:
        model.save(arguments.save)
    for kind, path, options in plots:
        model.plot(kind, path, **options)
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
    if command == "pcoa":
        parser.add_argument("--tree", type=Path, metavar="FILE", help="for UniFrac: Newick, or a .qza of it")
    parser.set_defaults(options=[])
    _add_plots(parser.add_argument_group("plots"))
    _add_options(parser.add_argument_group("options of the API"), OPTIONS[command])
    return parser


def _add_plots(group: Any) -> None:
    kinds = f"draw a .png, .svg or .pdf of the kind that is in its name ({', '.join(PLOTS)}), or else a scatter"
    group.add_argument("--plot", type=Path, metavar="FILE", action="append", default=[], help=kinds)
    for name in PLOT_FLAGS:
        description = (PlotQuery.model_fields[name].description or "").replace("`", "")
        group.add_argument(_flag(name), metavar="VALUE", help=description)


class _Collect(argparse.Action):
    """Gathers flags as the pairs of a query string. A switch stands for true, and with `--no-` for false."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, values: Any, flag: str | None = None) -> None:
        is_negated = (flag or "").startswith("--no-")
        namespace.options.append((self.dest, str(not is_negated) if self.nargs == 0 else values))


def _add_options(group: Any, kind: type[Options]) -> None:
    for name, field in kind.model_fields.items():
        if name in library.SERVER_ONLY:
            continue
        flags = dict.fromkeys([_flag(name), f"--{name}"])
        settings: dict[str, Any] = {"help": (field.description or "").replace("`", "").replace("%", "%%")}
        if _is_switch(field.annotation):
            flags[_flag(f"no_{name}")], settings["nargs"] = None, 0
        else:
            settings["metavar"] = _choices(field.annotation) or ("LIST" if is_list(field.annotation) else "VALUE")
        group.add_argument(*flags, dest=name, action=_Collect, **settings)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _is_switch(annotation: Any) -> bool:
    return bool in (annotation, *get_args(annotation))


def _choices(annotation: Any) -> str:
    """Give the words that an option takes, or nothing if it takes others too."""
    members = [member for member in get_args(annotation) if member is not type(None)]
    words = [member if isinstance(member, str) else _choices(member) for member in members]
    return "|".join(words) if words and all(words) else ""


def _with_fixes(detail: str, fixes: Sequence[Fix]) -> str:
    return "\n".join([detail, *(f"  Try: {_as_flags(fix)}" for fix in fixes)])


def _as_flags(fix: Fix) -> str:
    words = []
    for name, value in fix.items():
        fields = [kind.model_fields[name] for kind in OPTIONS.values() if name in kind.model_fields]
        if any(_is_switch(field.annotation) for field in fields):
            words.append(_flag(name if value else f"no_{name}"))
        else:
            words += [f"{_flag(name)}={item}" for item in (value if isinstance(value, list) else [value])]
    return shlex.join(words)


def _describe(model: Model) -> str:
    summary = model.summary
    features = "" if summary.n_features is None else f" × {summary.n_features:,} features"
    method = {"pca": "PCA", "pcoa": "PCoA"}[summary.method]
    lines = [f"{method} of {summary.n_samples:,} samples{features}"]
    if summary.input.metadata_columns:
        lines.append(f"Metadata: {', '.join(summary.input.metadata_columns)}")
    components = zip(summary.components, model.ordination.shares, summary.eigenvalues, strict=True)
    for name, ratio, value in islice(components, SHOWN_COMPONENTS):
        lines.append(f"  {name:<6}{ratio:7.1%}  eigenvalue {value:.6g}")
    lines += about_shares(model.ordination)
    lines += [f"Warning: {_with_fixes(warning.detail, warning.fixes)}" for warning in summary.warnings]
    return "\n".join(lines)


def _print(table: Table, format: str) -> None:
    for blob in ENCODERS[format].write([table]):
        sys.stdout.buffer.writelines(blob.chunks())
