"""The commands and their help. Slow imports wait until a command runs."""

from collections.abc import Callable
from dataclasses import Field, fields
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Exit, Option, Typer

import shufflewise
from shufflewise._cli.request import Request, flag_of
from shufflewise._cli.sections import InSections

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _for_typer(field: Field[Any]) -> object:
    """Return a field's type with its help. Naming a flag keeps Typer from adding a --no- twin."""
    if field.name == "file":
        kinds = "A CSV, TSV, Excel or Parquet file, or a folder of Parquet files."
        return Annotated[Path, Argument(help=kinds, metavar="FILE")]
    return Annotated[field.type, Option(flag_of(field.name), show_default=False, **field.metadata)]


def _with_request(command: Callable[..., None]) -> None:
    """Register a command with the options of `Request`, followed by its own."""
    _, *own = signature(command).parameters.values()
    shared = signature(Request).parameters
    described = [shared[each.name].replace(annotation=_for_typer(each)) for each in fields(Request)]
    every = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in (*described, *own)]

    def receive(**options: Any) -> None:
        request = Request(**{name: options.pop(name) for name in shared})
        command(request, **options)

    receive.__signature__ = Signature(every)  # type: ignore[attr-defined]
    receive.__annotations__ = {each.name: each.annotation for each in every}
    app.command(command.__name__, cls=InSections, help=command.__doc__)(receive)


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"shufflewise {shufflewise.__version__}")
        raise Exit


@app.callback()
def about(
    version: Annotated[
        bool, Option("--version", help="Show the version.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    """Which features does a model really use? Shuffle each one and see how far the score falls.

    \b
    Exit codes: 0 done, 2 bad input or options, 130 interrupted, 1 any other failure.
    """


@_with_request
def run(
    request: Request,
    out: Annotated[
        Path | None,
        Option(help="Also write the table: csv, tsv, xlsx, parquet or json.", metavar="TABLE"),
    ] = None,
) -> None:
    """Measure the importance of each column of a file.

    \b
    shufflewise run sales.csv --target revenue --report sales.html
    shufflewise run stocks.csv --target next_return --period month --asset ticker --rank
    """
    from shufflewise._cli.running import run_file

    run_file(request, out)


@_with_request
def select(
    request: Request,
    out: Annotated[
        Path,
        Option(help="Where to write what is kept: csv, tsv, xlsx or parquet.", metavar="KEPT_FILE"),
    ],
    threshold: Annotated[
        str,
        Option(
            help="Keep the smallest set that keeps the score, or each column whose drop is bigger.",
            metavar="smallest|NUMBER|mean|significant",
        ),
    ] = "smallest",
    max_features: Annotated[
        int | None, Option(help="Keep at most so many features.", metavar="N", min=1)
    ] = None,
) -> None:
    """Write a copy of a file with only the columns that the model needs.

    \b
    shufflewise select sales.csv --target revenue --out kept.csv
    """
    from shufflewise._cli.selecting import select_file

    select_file(request, out, threshold, max_features)


@app.command()
def demo(
    data: Annotated[
        Literal["diabetes", "stocks"], Argument(help="stocks needs the extra of that name.")
    ] = "diabetes",
    json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
    report: Annotated[
        Path | None, Option(help="Also write a page with plots.", metavar="PAGE.html")
    ] = None,
) -> None:
    """Try it on real data: diabetes progression, or stock prices."""
    from shufflewise._cli.demos import run_demo

    run_demo(data, json, report)
