"""Playing by hand in the terminal."""

import math
import re
from functools import cached_property

import numpy as np

from mdpdsl.cli.reporting import heading
from mdpdsl.cli.tables import shown, table
from mdpdsl.cli.terminal import showing_progress
from mdpdsl.diagnostics import CallError
from mdpdsl.evaluating import OPTIMAL
from mdpdsl.learning.environment import environment_of, generators
from mdpdsl.learning.episode import Episode, Move
from mdpdsl.learning.players import side_of
from mdpdsl.model.mdp import MDP
from mdpdsl.solvers.solution import Solution
from mdpdsl.solvers.solving import solve
from mdpdsl.text import count, did_you_mean, printable

_MOST_NAMED, _WIDEST_MAP = 20, 40
_MOST_FORCED = 200  # moves in a row that are made without asking


class Table:
    def __init__(self, mdp: MDP, opponent: str, second: bool) -> None:
        self._mdp, self._is_game = mdp, mdp.opponent is not None
        if not self._is_game and (second or opponent != OPTIMAL):
            raise CallError.of("the model is not a game, so it has no opponent")
        self._is_mine = np.ones(mdp.n_states, bool) if mdp.opponent is None else mdp.opponent == second
        with showing_progress():
            self._episode = Episode(environment_of(mdp))
            self._replies = side_of(mdp, opponent, ~self._is_mine) if self._is_game else None

    def play(self, seed: int | None) -> None:
        mdp, episode, forced = self._mdp, self._episode, 0
        print(heading(mdp), "type an action, `hint` or `quit`", sep="\n")
        episode.begin(generators(seed, 1)[0])
        while not episode.is_over:
            choices, forced = mdp.choices(episode.state), forced + 1
            if forced % _MOST_FORCED == 0 and self._read("go on? ") in ("quit", "q", "no", "n"):
                break
            if self._replies and not self._is_mine[episode.state]:
                self._tell("the opponent", episode.follow(self._replies))
            elif self._is_game and len(choices) == 1:
                self._tell("you", episode.take(choices[0]))
            elif (choice := self._ask(choices)) is None:
                break
            else:
                self._tell("you", episode.take(choice))
                forced = 0
        ending = f"{self._picture()}\nthe episode is over" if episode.is_over else "stopped"
        whose = " for the first player" * self._is_game
        print(f"\n{ending} after {count(episode.steps, 'step')}, with a return of {shown(episode.total)}{whose}")

    def _tell(self, who: str, move: Move) -> None:
        paid = (
            f", {'cost' if self._mdp.objective.quantity == 'cost' else 'reward'} {shown(move.reward)}"
            if move.reward
            else ""
        )
        print(
            printable(f"{who}: {self._mdp.action_name(move.choice)} -> {self._mdp.states[self._episode.state]}{paid}")
        )

    @staticmethod
    def _read(prompt: str) -> str:
        try:
            return input(prompt).strip()
        except (EOFError, UnicodeDecodeError):
            return "quit"

    def _ask(self, choices: range) -> int | None:
        mdp = self._mdp
        names = [mdp.action_name(choice) for choice in choices]
        offered = ", ".join(names if len(names) <= _MOST_NAMED else [*names[: _MOST_NAMED - 2], "...", names[-1]])
        left = "" if mdp.horizon is None else f" ({count(mdp.horizon - self._episode.steps, 'step')} left)"
        print(f"\n{self._picture()}\nactions{left}: {printable(offered)}")
        while True:
            typed = self._read("> ")
            matches = _matches(typed, names)
            if typed not in names and typed in ("quit", "exit", "hint", "?"):
                if typed in ("quit", "exit"):
                    return None
                print(self._hint())
            elif len(matches) == 1:
                return choices[matches[0]]
            elif typed == "q":
                return None
            elif typed:
                problem = "could be more than one action" if matches else "is not available here"
                print(
                    printable(
                        f"`{typed}` {problem}; {did_you_mean(typed, names) or 'type an action, `hint` or `quit`'}"
                    )
                )

    @cached_property
    def _solution(self) -> Solution:
        with showing_progress():
            return solve(self._mdp)

    def _hint(self) -> str:
        mdp, episode = self._mdp, self._episode
        solution = self._solution if mdp.horizon is None else solve(mdp.with_horizon(mdp.horizon - episode.steps))
        result = solution[int(episode.state)]
        ranked = sorted(result.q.items(), key=lambda pair: (pair[0] != result.action, abs(pair[1] - result.value)))
        rows = [
            [action, shown(q), "best" if action == result.action else "ties" * (action in result.best)]
            for action, q in ranked
        ]
        return table(rows[:_MOST_NAMED], "<><")

    def _picture(self) -> str:
        """The state's name, below its place on the map or its square arrays of labels."""
        name, layout = self._mdp.states[self._episode.state], self._mdp.layout
        place = re.search(r"^\((\d+),(\d+)\)$|\bx=(\d+),y=(\d+)", name)
        boards = []
        if layout and place and max(layout.width, layout.height) <= _WIDEST_MAP:
            here = tuple(int(part) for part in place.groups() if part)
            columns = range(1, layout.width + 1)
            boards.append(
                [["@" if (x, y) == here else layout.symbol(x, y) for x in columns] for y in range(layout.height, 0, -1)]
            )
        for items in (array.split(",") for array in re.findall(r"=\[([^]\d]*)\]", name)):
            if (side := math.isqrt(len(items))) > 2 and side * side == len(items):
                cells = [str(i) if item == "empty" else item for i, item in enumerate(items)]
                boards.append([cells[row : row + side] for row in range(0, len(cells), side)])
        return "\n".join([*(table(board, ">") for board in boards), f"state {printable(name)}"])


def _matches(typed: str, names: list[str]) -> list[int]:
    """An action may be typed whole, by its parameters alone, or by its first letters."""
    if typed in names:
        return [names.index(typed)]
    words, spelled = (
        re.findall(r"[^\s(),]+", typed.casefold()),
        [re.findall(r"[^\s(),]+", name.casefold()) for name in names],
    )
    whole = [i for i, parts in enumerate(spelled) if words and words in (parts, parts[1:])]
    return whole or [i for i, parts in enumerate(spelled) if " ".join(parts).startswith(" ".join(words))]
