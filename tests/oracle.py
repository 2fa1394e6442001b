"""Random small models, and their answers by brute force in exact fractions. Nothing here uses mdpdsl."""

import itertools
import math
import random
from dataclasses import dataclass, field
from fractions import Fraction


@dataclass
class Model:
    """`actions[s][a]` is a list of (probability, reward, target). A state with no action is terminal."""

    actions: list
    worth: list
    measure: str = "total"
    sign: int = 1
    discount: Fraction = Fraction(1)
    horizon: int | None = None
    goal: set = field(default_factory=set)
    opponent: set = field(default_factory=set)

    @property
    def states(self):
        return range(len(self.actions))

    def header(self, condition):
        aim = "maximize" if self.sign > 0 else "minimize"
        what = {"total": "reward", "average": "average reward"}.get(self.measure)
        lines = [f"{aim} {what or 'probability of ' + condition(self.goal)}", f"discount {self.discount}"]
        lines += [f"horizon {self.horizon}"] if self.horizon is not None else []
        return lines + ([f"opponent when {condition(self.opponent)}"] if self.opponent else [])

    def listed(self):
        lines = self.header(lambda states: " or ".join(f"s{s}" for s in states))
        for s in self.states:
            lines += [f"state s{s}"] + [f"terminal s{s} : {self.worth[s]}"] * (not self.actions[s])
            for a, edges in enumerate(self.actions[s]):
                lines += [f"action a{a}", *(f"{p} : {r} -> s{t}" for p, r, t in edges)]
        return "\n".join(lines)

    def with_variables(self):
        """The same model as tables that one parameterised action looks things up in."""
        lines = self.header(lambda states: f"s in {sorted(states)}")
        for i, name in enumerate(("chance", "pay", "target")):
            table = [[[edge[i] for edge in edges] for edges in actions] for actions in self.actions]
            lines.append(f"param {name} = {_nested(table)}")
        return "\n".join([
            *lines,
            f"var s in 0..{len(self.actions) - 1}",
            "start s = 0",
            f"terminal when len(chance[s]) == 0 : {_nested(self.worth)}[s]",
            "action a(i in 0..len(chance[s]) - 1)",
            "  draw k ~ categorical(chance[s][i])",
            "  1 : pay[s][i][k] -> s = target[s][i][k]",
        ])  # fmt: skip


def _nested(value):
    return f"[{', '.join(map(_nested, value))}]" if isinstance(value, list) else str(value)


def random_model(seed, measure="total", discount=1, horizon=None, game=False, stiff=False):
    """Self-loops, zero rewards, ties, mixed signs and unreachable parts are all common."""
    rng = random.Random(seed)
    n = rng.randint(1, 5)
    n_terminal = rng.choice([0, 1, 1, 2])
    rewards = rng.choice([[0, 0, 1, 2], [0, 0, -1, -3], [0, 0, 1, -1, 2, -2], [1, -1], [-1, -2, -2, 1], [1, -1, 0]])
    unit = Fraction(rng.choice(["1", "1", "1/10", "1/1000000000", "1000000000"]))

    def edges():
        weights = [rng.choice([1, 1, 2, 3, *[10**9] * stiff]) for _ in range(rng.choice([1, 1, 2, 3]))]
        pays = rng.choice([[rng.choice(rewards)], rewards])
        return [(Fraction(w, sum(weights)), rng.choice(pays) * unit, rng.randrange(n + n_terminal)) for w in weights]

    actions = [[edges() for _ in range(rng.randint(1, 3))] for _ in range(n)] + [[] for _ in range(n_terminal)]
    for own in actions[:n]:
        if len(own) > 1 and rng.random() < 0.15:
            own[-1] = own[0][::-1]
    worth = [0] * n + [rng.choice([0, *rewards]) * unit for _ in range(n_terminal)]
    model = Model(actions, worth, measure, rng.choice([1, -1]), Fraction(discount), horizon)
    if measure == "probability":
        model.goal = {rng.randrange(n + n_terminal)}
    if game:
        model.opponent = set(rng.sample(range(n), rng.randint(1, n)))
    return model


def solve_linear(matrix, right):
    rows = [[*map(Fraction, row), Fraction(b)] for row, b in zip(matrix, right, strict=True)]
    for k in range(len(rows)):
        pivot = next(i for i in range(k, len(rows)) if rows[i][k])
        rows[k], rows[pivot] = rows[pivot], rows[k]
        rows[k] = [x / rows[k][k] for x in rows[k]]
        rows = [
            row if i == k else [x - row[k] * y for x, y in zip(row, rows[k], strict=True)] for i, row in enumerate(rows)
        ]
    return [row[-1] for row in rows]


class Chain:
    """A model under a policy: for each state an action's number, or a list of probabilities."""

    def __init__(self, model, policy):
        self.model, n = model, len(model.actions)
        self.P, self.r = [[Fraction(0)] * n for _ in range(n)], [Fraction(0)] * n
        self.ends = {s: model.worth[s] * (model.measure == "total") for s in model.states if not model.actions[s]}
        self.ends |= dict.fromkeys(model.goal, 1)
        for s in set(model.states) - set(self.ends):
            for a, share in enumerate(policy[s]) if isinstance(policy[s], list) else [(policy[s], 1)]:
                for p, r, t in model.actions[s][a]:
                    self.P[s][t] += share * p
                    self.r[s] += share * p * r * (model.measure != "probability")
        self.reach = [{s} | {t for t in model.states if self.P[s][t]} for s in model.states]
        for k, s in itertools.product(model.states, repeat=2):
            self.reach[s] |= self.reach[k] if k in self.reach[s] else set()
        closed = [s for s in model.states if s not in self.ends and all(s in self.reach[t] for t in self.reach[s])]
        self.classes = {frozenset(self.reach[s]) for s in closed}

    def solved(self, fixed, rewards, discount=1):
        states = self.model.states
        matrix = [[(s == t) - (s not in fixed) * discount * self.P[s][t] for t in states] for s in states]
        return solve_linear(matrix, [fixed.get(s, rewards[s]) for s in states])

    def mean(self, members, values):
        """The long-run mean of the values within a recurrent class."""
        order = sorted(members)
        balance = [[(s == t) - self.P[s][t] for s in order] for t in order[1:]]
        shares = solve_linear([[1] * len(order), *balance], [1] + [0] * len(balance))
        return sum(share * values[s] for share, s in zip(shares, order, strict=True))

    def gains(self, rewards=None):
        fixed = {s: self.mean(members, rewards or self.r) for members in self.classes for s in members}
        return self.solved(dict.fromkeys(self.ends, 0) | fixed, [0] * len(self.r))

    def bias(self):
        excess = [r - g for r, g in zip(self.r, self.gains(), strict=True)]
        h = self.solved(dict.fromkeys([*self.ends, *map(min, self.classes)], 0), excess)
        return [x - offset for x, offset in zip(h, self.gains(h), strict=True)]

    def swinging(self):
        """The classes whose rewards cancel without being 0."""
        return [c for c in self.classes if self.mean(c, self.r) == 0 and any(self.r[s] for s in c)]

    def values(self):
        """None where there is no total."""
        if self.model.measure == "average":
            return self.gains()
        if self.model.discount < 1:
            return self.solved(self.ends, self.r, self.model.discount)
        values = self.solved(self.ends | {s: 0 for members in self.classes for s in members}, self.r)
        for s in self.model.states:
            signs = {
                math.copysign(1, mean) for c in self.classes if c <= self.reach[s] and (mean := self.mean(c, self.r))
            }
            if len(signs) == 1:
                values[s] = signs.pop() * math.inf
            elif signs or any(c <= self.reach[s] for c in self.swinging()):
                values[s] = None
        return values


def policies(model, states):
    return [
        dict(zip(states, picks, strict=True))
        for picks in itertools.product(*(range(len(model.actions[s]) or 1) for s in states))
    ]


def q_value(model, values, s, a):
    paid = model.measure == "total"
    return sum(p * (r * paid + model.discount * values[t]) for p, r, t in model.actions[s][a])


def backward_induction(model, steps, policy=None):
    """`policy(steps_left)` gives the action of each state, if that is not to be the best."""
    ends = Chain(model, [0] * len(model.actions)).ends
    values = [ends.get(s, 0) for s in model.states]
    for left in range(1, steps + 1):
        pick = [max if model.sign * (-1 if s in model.opponent else 1) > 0 else min for s in model.states]
        offered = [[policy(left)[s]] if policy else range(len(model.actions[s])) for s in model.states]
        values = [
            ends[s] if s in ends else pick[s](q_value(model, values, s, a) for a in offered[s]) for s in model.states
        ]
    return values


def game_values(model, ours=None):
    """The best of the first player's strategies, or just `ours`, against the opponent's best reply."""
    best, worst = (max, min) if model.sign > 0 else (min, max)
    mine = [s for s in model.states if s not in model.opponent]
    replies = policies(model, sorted(model.opponent))
    outcomes = [
        [Chain(model, own | reply).values() for reply in replies] for own in ([ours] if ours else policies(model, mine))
    ]
    return [best(worst(values[s] for values in row) for row in outcomes) for s in model.states]


def optimum(model):
    """The optimal values, or None if the model must be refused."""
    if model.horizon is not None:
        return backward_induction(model, model.horizon)
    if model.opponent:
        return game_values(model)
    chains = [Chain(model, policy) for policy in policies(model, model.states)]
    outcomes, sign = [chain.values() for chain in chains], model.sign
    best = [
        max((sign * values[s] for values in outcomes if values[s] is not None), default=-math.inf) for s in model.states
    ]
    for chain in chains if model.measure == "total" and model.discount == 1 else []:
        for members in chain.classes:
            if sign * chain.mean(members, chain.r) > 0 and any(
                members <= chain.reach[s] and best[s] < math.inf for s in model.states
            ):
                return None
        for members in chain.swinging():
            level = [sign * x for x in chain.bias()]
            if any(best[s] < level[s] - min(level[t] for t in members) for s in members):
                return None
    return [sign * value for value in best]
