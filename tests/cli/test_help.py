"""The commands' help."""

import re

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from shufflewise._cli.commands import app


@pytest.mark.parametrize("name", ["run", "select"])
def test_every_option_is_once_in_a_section(name):
    text = CliRunner().invoke(app, [name, "--help"]).output
    flags = re.findall(r"^  (--[\w-]+)", text, re.MULTILINE)
    options = [each.opts[0] for each in get_command(app).commands[name].params]
    assert sorted(flags) == sorted([*options[1:], "--help"])
    assert re.search(r"The file:.*--target.*Folds:.*--cv.*Panels:.*--asset", text, re.DOTALL)
