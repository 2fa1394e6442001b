"""`%load_ext mdpdsl` adds `%%mdp`, which makes a cell a spec."""

import keyword
import shlex
from argparse import ArgumentParser, Namespace
from typing import Any, NoReturn

from mdpdsl.diagnostics import CallError, SpecError
from mdpdsl.formats import loads
from mdpdsl.model.mdp import MDP
from mdpdsl.solvers.solution import Solution
from mdpdsl.solvers.solving import solve
from mdpdsl.text import names_and_values

_USAGE = '%%mdp [NAME] [-p NAME=VALUE] [--discount G] [--horizon N] [--objective "minimize cost"] [--solve | --quiet]'


class CellError(SpecError):
    """Stops "run all" as any error does, but IPython shows only the messages."""

    def _render_traceback_(self) -> list[str]:
        return str(self).splitlines()


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CallError.of(message, help=f"the form is `{_USAGE}`")


def _arguments(line: str) -> Namespace:
    parser = _Parser(add_help=False)
    parser.add_argument("name", nargs="?", default="mdp")
    parser.add_argument("-p", "--param", action="append", default=[])
    for option in ("--discount", "--horizon", "--objective"):
        parser.add_argument(option)
    shown = parser.add_mutually_exclusive_group()
    for flag in ("--solve", "--quiet"):
        shown.add_argument(flag, action="store_true")
    try:
        words = shlex.split(line, comments=True)
    except ValueError:
        parser.error("a quotation is not closed")
    arguments = parser.parse_args(words)
    if not arguments.name.isidentifier() or keyword.iskeyword(arguments.name):
        parser.error(f"`{arguments.name}` cannot be the name of a Python variable")
    try:
        arguments.param = names_and_values(arguments.param)
    except ValueError as error:
        parser.error(str(error))
    return arguments


def load_ipython_extension(shell: Any) -> None:
    def mdp(line: str, cell: str) -> MDP | Solution | None:
        try:
            given = _arguments(line)
            overrides = {option: getattr(given, option) for option in ("discount", "horizon", "objective")}
            # A blank line in the place of the magic's own keeps the line numbers those of the cell.
            text = "\n" + cell
            model = loads(text, given.param, name="<cell>", **overrides)
            shell.user_ns.update({given.name: model, f"{given.name}_spec": text})
            return None if given.quiet else solve(model) if given.solve else model
        except SpecError as error:
            raise CellError(error.diagnostics) from None

    mdp.__doc__ = (
        f"Compile the cell. The model is kept in NAME (by default `mdp`), and its text in NAME_spec.\n\n{_USAGE}"
    )
    shell.register_magic_function(mdp, "cell")
