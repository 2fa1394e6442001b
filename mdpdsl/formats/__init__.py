"""Loading and saving models. A file's extension, in any letter case, says what it holds."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypedDict, Unpack

from mdpdsl.compiler.limits import Limits
from mdpdsl.diagnostics import CallError, Diagnostic
from mdpdsl.files import StrPath
from mdpdsl.formats.spec import compile_spec, read_text
from mdpdsl.lang.overrides import Overrides
from mdpdsl.model.mdp import MDP


class Options(TypedDict, total=False):
    discount: float | str | None
    horizon: int | str | None
    objective: str | None
    max_states: int | None
    max_edges: int | None
    exact: bool


def load(path: StrPath, params: Mapping[str, Any] | None = None, **options: Unpack[Options]) -> MDP:
    """Compile a `.mdp` spec, or open a `.npz` that `save` wrote. Raises SpecError for a fault in the model."""
    file = Path(path)
    if file.suffix.lower() == ".npz":
        from mdpdsl.formats.npz import read_npz

        overrides, _, exact = _settings(params, **options)
        return read_npz(file, overrides, exact)
    return loads(read_text(file), params, name=str(file), **options)


def loads(
    text: str, params: Mapping[str, Any] | None = None, *, name: str = "<spec>", **options: Unpack[Options]
) -> MDP:
    """Compile the text of a spec. `name` is what diagnostics call it."""
    return compile_spec(text, name, *_settings(params, **options))


def save(mdp: MDP, path: StrPath) -> tuple[Diagnostic, ...]:
    """Write a model whole, or not at all. The result holds notes on what the file leaves out."""
    check_writable(path)
    from mdpdsl.formats.npz import write_npz

    return write_npz(mdp, path)


def check_writable(path: StrPath) -> None:
    if Path(path).suffix.lower() != ".npz":
        raise CallError.of(f"cannot write a model as `{Path(path).name}`", help="the name must end in `.npz`")


def _settings(
    params: Mapping[str, Any] | None,
    discount: float | str | None = None,
    horizon: int | str | None = None,
    objective: str | None = None,
    max_states: int | None = None,
    max_edges: int | None = None,
    exact: bool = False,
) -> tuple[Overrides, Limits, bool]:
    return Overrides(params or {}, discount, horizon, objective), Limits(max_states, max_edges), exact
