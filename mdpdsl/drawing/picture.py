"""`render`: the graph of states and chance nodes, as a file."""

import io
from pathlib import Path
from typing import Protocol

from mdpdsl import progress
from mdpdsl.diagnostics import CallError, Diagnostic
from mdpdsl.drawing.dot import dot_text
from mdpdsl.drawing.graphviz_process import drawn
from mdpdsl.drawing.neighbourhood import Neighbourhood, neighbourhood
from mdpdsl.files import StrPath, written_whole
from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Indices
from mdpdsl.text import listed, printable


class HasChoices(Protocol):
    """A solution, or what was learned."""

    @property
    def choices(self) -> Indices: ...


# The most edges that each format holds by default. A picture with more can no longer be read.
LIMITS = {".svg": 250, ".png": 250, ".pdf": 250, ".dot": 200_000, ".graphml": 200_000}


def format_of(path: StrPath) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in LIMITS:
        raise CallError.of(
            f"cannot draw a graph as `{Path(path).name}`",
            help=f"the name must end in {listed(list(LIMITS), 'or')}",
        )
    return suffix


def render(
    mdp: MDP,
    path: StrPath,
    root: str | None = None,
    depth: int | None = None,
    policy: "HasChoices | None" = None,
    limit: int | None = None,
) -> tuple[Diagnostic, ...]:
    """Draw the states within `depth` steps of `root`, or all of them; with `policy`, only the actions that it takes.

    A graph with more than `limit` edges is cut short and marked as partial. The result holds a note if so.
    """
    suffix = format_of(path)
    most = LIMITS[suffix] if limit is None else limit
    with progress.task("drawing"):
        choices = policy.choices if policy else None
        part = neighbourhood(mdp, root, depth, choices, most)
        if part.is_cut:
            part = neighbourhood(mdp, root, depth, choices, most // 5, trim=True)._replace(is_cut=True)
        if suffix == ".graphml":
            data = _graphml(mdp, part)
        else:
            data = (
                dot_text(mdp, part).encode()
                if suffix == ".dot"
                else drawn(dot_text(mdp, part, in_columns=True), suffix[1:])
            )
    with written_whole(path) as file:
        file.write(data)
    message = f"the graph is partial: all of it would have more than {most:,} edges"
    hint = "choose a part with `--from` and `--depth`, draw only the `--policy`, or raise `--limit`"
    return (Diagnostic(message, None, hint, "warning"),) if part.is_cut else ()


def _graphml(mdp: MDP, part: Neighbourhood) -> bytes:
    import networkx as nx

    from mdpdsl.drawing.graph import graph_of

    graph = graph_of(mdp, part)
    graph.graph["partial"] = part.is_cut
    # XML cannot hold control characters, even escaped.
    for data in (
        graph.graph,
        *dict(graph.nodes(data=True)).values(),
        *(edge[-1] for edge in graph.edges(data=True)),
    ):
        data.update({key: printable(value) for key, value in data.items() if isinstance(value, str)})
    file = io.BytesIO()
    nx.write_graphml(nx.relabel_nodes(graph, lambda node: printable(str(node))), file)
    return file.getvalue()
