"""Running the command in this process, as a shell would see it."""

import io
import json
import sys
import warnings
from contextlib import redirect_stderr, redirect_stdout
from types import SimpleNamespace
from unittest import mock

from shufflewise._cli import main


def command(*arguments):
    out, err = (io.TextIOWrapper(io.BytesIO(), "utf-8") for _ in range(2))
    argv = ["shufflewise", *map(str, arguments)]
    with (
        redirect_stdout(out),
        redirect_stderr(err),
        mock.patch.object(sys, "argv", argv),
        warnings.catch_warnings(),
    ):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    for stream in (out, err):
        stream.seek(0)
    return SimpleNamespace(code=code, out=out.read(), err=err.read())


def run_json(*arguments):
    done = command("run", *arguments, "--json")
    assert done.code == 0, done.err
    return json.loads(done.out)


def error_of(*arguments):
    done = command(*arguments)
    assert (done.code, done.out) == (2, ""), done.err
    assert done.err.splitlines()[-1].startswith("Error: ")
    return done.err.splitlines()[-1]


def importances(result):
    return {row["feature"]: row["importance"] for row in result["features"]}
