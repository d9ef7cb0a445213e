"""Every command that the manual or a message names exists, with the options that it is given."""

import re
from pathlib import Path

import pytest
import typer

from agent.cli import app

ROOT = Path(__file__).parents[3]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
PROGRAM = typer.main.get_command(app)


def named_in(text):
    inline = re.findall(r"`pricepilot\s([^`]+)`", text)
    return inline + re.findall(r"^ {4}pricepilot ([a-z][^#\n]*)", text.replace("\\\n", " "), re.MULTILINE)


def mistakes(line):
    command, words = PROGRAM, line.split()
    while hasattr(command, "commands") and words and not words[0].startswith(("-", "{")):
        if (command := command.commands.get(word := words.pop(0))) is None:
            return [word]
    known = {"--help", *(option for each in command.params for option in each.opts + each.secondary_opts)}
    return [option for option in re.findall(r"--[a-z-]+", " ".join(words)) if option not in known]


@pytest.mark.parametrize("files", [PAGES, sorted(ROOT.glob("agent/**/*.py"))], ids=["manual", "messages"])
def test_named_commands_exist(files):
    lines = [line for path in files for line in named_in(path.read_text("utf-8"))]
    assert len(lines) > 10
    assert {line: wrong for line in lines if (wrong := mistakes(line))} == {}


def test_a_mistake_is_seen():
    assert (mistakes("suggestions lsit"), mistakes("status --shop a --jsno")) == (["lsit"], ["--jsno"])
