"""Finds the command that was asked for, and turns its end into an exit status."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib import import_module

import click

import shapewright
from shapewright.cli.output import print_message
from shapewright.cli.progress import showing_progress
from shapewright.errors import TRACEBACK_VARIABLE, ExplainedError, show_traceback
from shapewright.views.text import printable, red

# Each is the `command` of the module of that name.
COMMANDS = (
    *("show", "shapes", "check", "diff", "why", "flow"),
    *("cost", "report", "set", "export", "convert"),
)
_OWN_OPTIONS = ("-h", "--help", "--version")
_EXAMPLES = """\b
Examples:
  shapewright model.onnx                          the model on one screen
  shapewright model.onnx --dim height=224         the same at a given size
  shapewright shapes model.onnx --op Concat       a table of tensors
  shapewright shapes model.onnx --json            everything, for a script
  shapewright check model.onnx --dim height=500   whether that size runs, and why not
  shapewright diff old.onnx new.onnx              whether one can replace the other
  shapewright set model.onnx --batch -o out.onnx  free a fixed batch

\b
Exit status: 0 fine; 1 the model has a problem, or the request is refused;
2 unreadable input or wrong usage.
"""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"shapewright.cli.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> object:
        with showing_progress():
            return super().invoke(ctx)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not args:
            print_message([ctx.get_help()])
            ctx.exit(2)
        word = args[0]
        is_file = os.path.exists(word)
        if word == "help" and not is_file:
            args = [*args[1:2], "--help"]
        elif word not in COMMANDS and word not in _OWN_OPTIONS:
            if word.isalpha() and not is_file:
                ctx.fail(f"{word!r} is neither a file nor a command ({', '.join(COMMANDS)}).")
            if late := [w for w in args[1:2] if w in COMMANDS and not word.startswith("-")]:
                ctx.fail(f"The command comes first: shapewright {late[0]} MODEL.")
            args = ["show", *args]
        return super().parse_args(ctx, args)


@click.group(
    cls=_Commands, epilog=_EXAMPLES, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(shapewright.__version__, message="%(prog)s %(version)s")
def _group() -> None:
    """Every tensor's shape in a model file, as an exact formula.

    `shapewright MODEL` is short for `shapewright show MODEL`.
    """


def run(arguments: Sequence[str]) -> int:
    try:
        return _group.main(arguments, "shapewright", standalone_mode=False) or 0
    except click.UsageError as error:
        path = error.ctx.command_path if error.ctx else "shapewright"
        text = error.format_message().replace("\n\t", " ")  # click lists choices on lines
        return _fail(2, f"{text}{'.' * (text[-1:] not in '.?')} See `{path} --help`.")
    except shapewright.ReadError as error:
        return _fail(2, str(error))
    except OSError as error:  # a failure to read is a ReadError
        return _fail(2, f"Cannot write {error.filename or 'the result'}: {error.strerror}.")
    except ExplainedError as error:
        return _fail(1, *error.lines)
    except shapewright.ModelError as error:
        return _fail(1, str(error))
    except MemoryError:
        return _fail(1, "There is not enough memory for this model.")
    except Exception as error:  # noqa: BLE001 - whatever it is, a user gets one line
        show_traceback(error)
        advice = f"Please report it, with what {TRACEBACK_VARIABLE}=1 prints"
        return _fail(1, f"This is a bug in shapewright. {advice}: {error!r}")


def _fail(status: int, message: str, *more: str) -> int:
    print_message([f"{red('error:')} {printable(message)}", *map(printable, more)])
    return status
