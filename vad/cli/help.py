"""Lays out `--help`. Typer's own layout shows Python types, as in `--yes <bool>`."""

import shutil
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup, TyperOption

WIDEST_HELP = 100  # In columns.


class PlainHelpCommand(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [param for param in self.params if isinstance(param, TyperArgument)]
        return [*map(_argument_name, arguments), "[OPTIONS]"]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)


class PlainHelpGroup(TyperGroup):
    def format_help(self, ctx: Any, formatter: Any) -> None:
        _write_help(self, ctx, formatter)
        rows = [(name, _first_paragraph(command.help)) for name, command in self.commands.items()]
        _write_section(formatter, "Commands", rows)


def _write_help(command: TyperCommand | TyperGroup, context: Any, formatter: Any) -> None:
    formatter.width = max(50, min(shutil.get_terminal_size().columns - 2, WIDEST_HELP))
    command.format_usage(context, formatter)
    command.format_help_text(context, formatter)
    params = command.get_params(context)
    arguments = [(_argument_name(p), _describe(p)) for p in params if isinstance(p, TyperArgument)]
    options = [(_option_name(p), _describe(p)) for p in params if isinstance(p, TyperOption)]
    _write_section(formatter, "Arguments", arguments)
    _write_section(formatter, "Options", options)


def _write_section(formatter: Any, title: str, rows: list[tuple[str, str]]) -> None:
    if rows:
        with formatter.section(title):
            formatter.write_dl(rows)


def _first_paragraph(text: str | None) -> str:
    return " ".join((text or "").partition("\n\n")[0].split())


def _placeholder(param: TyperArgument | TyperOption) -> str:
    """Return the word that stands for the value, such as FILE."""
    return (param.metavar or str(param.name).upper()).strip("[]")


def _argument_name(argument: TyperArgument) -> str:
    return _placeholder(argument) if argument.required else f"[{_placeholder(argument)}]"


def _option_name(option: TyperOption) -> str:
    names = " / ".join([*option.opts, *option.secondary_opts])
    return names if option.is_flag else f"{names} {_placeholder(option)}"


def _describe(param: TyperArgument | TyperOption) -> str:
    """Return the help text, followed by the default or by the fact that there is none."""
    text = param.help or ""
    if isinstance(param, TyperOption):
        if param.required:
            return f"{text} Required."
        if param.is_flag:
            return f"{text} Default: {param.opts[0]}." if param.default else text
    if isinstance(param.show_default, str):
        return f"{text} Default: {param.show_default}."
    if not param.show_default or param.required or param.default in (None, ""):
        return text
    default = f"{param.default:g}" if isinstance(param.default, float) else param.default
    return f"{text} Default: {default}."
