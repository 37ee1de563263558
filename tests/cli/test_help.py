"""What `--help` shows, for every command."""

import re

import pytest
import typer.main

from vad.cli.main import app, main

GROUP = typer.main.get_command(app)
NAMES = ["", *GROUP.commands]


def help_of(name, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([*name.split(), "--help"])
    return capsys.readouterr().out


@pytest.mark.parametrize("name", NAMES)
def test_help_lists_every_option_and_shows_no_python_notation(name, capsys):
    shown = help_of(name, capsys)
    assert not re.findall(r"<[a-z].*>|\{.*\}|\[\[|(?i:default): (?:\(|default|None|False)", shown)
    command = GROUP.commands.get(name, GROUP)
    options = [word for param in command.params for word in param.opts if word.startswith("-")]
    assert all(f"  {option} " in shown for option in options)


@pytest.mark.parametrize("name", NAMES)
def test_every_help_text_is_a_sentence(name):
    command = GROUP.commands.get(name, GROUP)
    for text in [command.help, *(param.help for param in command.params)]:
        assert text and text.endswith("."), text
        assert re.match(r"(?!(Of|Or|As|For|That) )[A-Z]", text), text


def test_help_shows_arguments_values_and_defaults(capsys):
    assert "Usage: vad search STORE [TEXT] [OPTIONS]" in help_of("search", capsys)
    shown = " ".join(help_of("scan", capsys).split())
    assert "--format table|csv|json Print the result in this format. Default: table." in shown
    assert "--rescore Score videos again even if they are finished. --" in shown
    assert all(f"\n  {name} " in help_of("", capsys) for name in GROUP.commands)
