"""The options that commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from mdpdsl.cli.terminal import failing_cleanly, showing_progress, tell, watching_memory
from mdpdsl.diagnostics import CallError
from mdpdsl.files import check_target
from mdpdsl.library import examples
from mdpdsl.text import names_and_values, printable

if TYPE_CHECKING:
    from mdpdsl.model.mdp import MDP

Command = Callable[..., None]
_LIMITS = {"states": "states", "edges": "edges", "work": "the steps of work for one state", "bytes": "the file's size"}
_LOADING = ("params", "discount", "horizon", "objective", "property", *(f"max_{n}" for n in _LIMITS))


class _ModelFile(click.Path):
    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not Path(value).exists() and (name := Path(value).stem) in examples():
            self.fail(f"there is no file {value}. `mdpdsl example {name} > {name}.mdp` makes one.", param, ctx)
        return super().convert(value, param, ctx)


class Model(NamedTuple):
    """The model that a command was given, not yet loaded."""

    file: Path
    options: dict[str, Any]

    def load(self, exact: bool = False) -> "MDP":
        from mdpdsl.formats import load

        with showing_progress():
            mdp = load(self.file, **self.options, exact=exact)
        tell(mdp.warnings)
        return mdp


def protect(output: Path | None, *inputs: Path) -> None:
    """Refuse, before any work is done, an output that could not be written or would replace an input."""
    if output is None:
        return
    if not output.parent.is_dir():
        raise CallError.of(f"there is no folder {output.parent}")
    if output.exists() and any(given.exists() and output.samefile(given) for given in inputs):
        raise CallError.of(f"{output} is the input, and would be overwritten", help="choose another name")
    check_target(output)


def name_value_pairs(_: click.Context, __: click.Parameter, settings: tuple[str, ...]) -> dict[str, str]:
    try:
        return names_and_values(settings)
    except ValueError as error:
        raise click.BadParameter(printable(str(error))) from None


def _stacked(*decorators: Callable[[Command], Command]) -> Callable[[Command], Command]:
    return lambda command: functools.reduce(lambda inner, decorator: decorator(inner), reversed(decorators), command)


def takes_model(command: Command) -> Command:
    """Hands the command a `model` and `as_json`, and turns its failures into messages."""

    @_stacked(
        click.argument("file", type=_ModelFile(exists=True, dir_okay=False, path_type=Path)),
        click.option(
            "-p",
            "--param",
            "params",
            multiple=True,
            metavar="NAME=VALUE",
            callback=name_value_pairs,
            help="Set a param, or a PRISM constant.",
        ),
        click.option("--discount", metavar="G", help="Override the discount."),
        click.option("--horizon", metavar="N", help="Override the horizon."),
        click.option("--objective", metavar="TEXT", help='Override the objective, as in "minimize cost".'),
        click.option("--property", metavar="TEXT", help="""What to ask of a PRISM model, as in 'Pmax=? [F "done"]'."""),
        *(
            click.option(f"--max-{name}", type=click.IntRange(1), metavar="N", help=f"Set the limit on {what}.")
            for name, what in _LIMITS.items()
        ),
        click.option("--json", "as_json", is_flag=True, help="Print one JSON object."),
    )
    @functools.wraps(command)
    def with_model(file: Path, **options: Any) -> None:
        model = Model(file, {name: options.pop(name) for name in _LOADING})
        with failing_cleanly(options["as_json"]), watching_memory(options["as_json"]):
            protect(options.get("output"), file)
            command(model, **options)

    return with_model


def output_option(help: str, required: bool = False) -> Callable[[Command], Command]:
    path = click.Path(dir_okay=False, path_type=Path)
    return click.option("-o", "--output", type=path, required=required, metavar="OUT", help=help)


class Listing(NamedTuple):
    """What `solve` and `evaluate` are asked to show."""

    as_json: bool
    summary: bool
    everything: bool
    states: tuple[str, ...]
    explain: bool
    output: Path | None
    all_steps: bool


reports_values = _stacked(
    click.option(
        "--method",
        default="auto",
        metavar="NAME",
        help="auto, value-iteration, policy-iteration, modified-policy-iteration or linear-programming.",
    ),
    click.option(
        "--tolerance",
        type=float,
        default=1e-6,
        show_default=True,
        help="How tight the bounds must be, relatively.",
    ),
    click.option("--exact", is_flag=True, help="Work in fractions."),
    click.option("--summary", is_flag=True, help="Leave the states out."),
    click.option("--all", "everything", is_flag=True, help="List every state, however many."),
    click.option("--state", "states", multiple=True, metavar="NAME", help="Show this state, with its Q-values."),
    click.option("--explain", is_flag=True, help="Write out the Bellman backup of each --state."),
    click.option("--all-steps", is_flag=True, help="With a horizon, give every step and not just the first."),
    output_option("Write every state to a .csv or .tsv file."),
)
