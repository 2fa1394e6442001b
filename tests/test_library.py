"""The specs that ship, against the same problems in plain Python. Published numbers are in test_textbook.py."""

from functools import cache
from itertools import product
from math import cos, floor, prod, sin, sqrt

import numpy as np
import pytest
from scipy.sparse import csr_array

import mdpdsl


def solved(name, **params):
    return mdpdsl.solve(mdpdsl.loads(mdpdsl.example(name), params=params))


def optimum(starts, choices, discount=1, sign=lambda state: 1):
    """The mean value of `starts`, by value iteration. A state whose sign is -1 minimizes, and None is the end.

    `choices(state)` gives a list of (probability, reward, next state) for each action.
    """
    states = [None, *starts]
    number = {state: i for i, state in enumerate(states)}
    first, signs, edges = [], [], []
    for state in states:
        first.append(len(signs))
        for outcomes in [[(1, 0, None)]] if state is None else choices(state):
            for p, r, after in outcomes:
                if after not in number:
                    number[after] = len(states)
                    states.append(after)
                edges.append((len(signs), number[after], p, r))
            signs.append(1 if state is None else sign(state))
    row, column, p, r = map(np.array, zip(*edges, strict=True))
    moves, rewards = csr_array((p, (row, column)), shape=(len(signs), len(states))), np.bincount(row, p * r)
    signs, values = np.array(signs), np.zeros(len(states))
    for _ in range(100_000):
        old, values = values, signs[first] * np.maximum.reduceat(signs * (rewards + discount * (moves @ values)), first)
        if np.abs(values - old).max() < 1e-10:
            return pytest.approx(values[1 : 1 + len(starts)].mean(), rel=1e-6)
    raise AssertionError("value iteration did not settle")


def corners(point, steps):
    """The grid points around `point`, counted in steps from 0, with the weights that keep its mean."""
    sides = []
    for value, step in zip(point, steps, strict=True):
        place = round(value / step, 11)
        low = floor(place)
        sides.append([(k, p) for k, p in [(low, low + 1 - place), (low + 1, place - low)] if p])
    return [(prod(p for _, p in corner), tuple(k for k, _ in corner)) for corner in product(*sides)]


def clamp(value, limit):
    return max(-limit, min(value, limit))


@pytest.mark.parametrize("name", [name for name in mdpdsl.examples() if name != "pig"])  # the slowest has its own test
def test_a_spec_has_a_title_no_warning_and_a_certified_finite_value(name):
    text = mdpdsl.example(name)
    mdp = mdpdsl.loads(text)
    solution = mdpdsl.solve(mdp)
    assert text.startswith("# ") and mdp.title and not mdp.warnings
    assert solution.certified and np.isfinite(solution.values).all()


def test_blackjack():
    cards = [min(rank, 10) for rank in range(1, 14)]

    def total(pips, ace):
        return pips + 10 if ace and pips <= 11 else pips

    @cache
    def stick(mine, pips, ace):
        if total(pips, ace) < 17:
            return np.mean([stick(mine, pips + card, ace or card == 1) for card in cards])
        return 1 if pips > 21 else np.sign(mine - total(pips, ace))

    @cache
    def play(pips, ace, shown):
        if pips > 21:
            return -1
        hit = np.mean([play(pips + card, ace or card == 1, shown) for card in cards])
        return max(hit, stick(total(pips, ace), shown, shown == 1))

    deals = [
        ({shown, hidden} != {1, 10}) if {a, b} == {1, 10} else play(a + b, 1 in (a, b), shown)
        for a, b, shown, hidden in product(cards, repeat=4)
    ]
    assert solved("blackjack").start_value == pytest.approx(np.mean(deals))


def test_golf():
    # From 3 a drive leaves a putt. From sand at 2, one drive in five flies to 2 on the far side, half of them into sand.
    sand = (1 + 0.8 * 1 + 0.1 * 2) / 0.9
    two = (2 + sand) / 2
    four = 1 + 0.8 * 1 + 0.2 * two
    assert solved("golf").start_value == pytest.approx(-(1 + 0.2 * four + 0.6 * 2 + 0.2 * two))


@pytest.mark.parametrize("name", ["pole_balancing", "pole_balancing_continuing"])
def test_pole_balancing(name):
    steps, middle, episodic = (0.8, 0.5, 0.05, 0.5), (0, 0, 0, 0), name == "pole_balancing"

    def choices(state):
        x, speed, angle, spin = (k * step for k, step in zip(state, steps, strict=True))
        x, next_angle = round(x + 0.05 * speed, 12), round(angle + 0.05 * spin, 12)
        for force in (-10, 10):
            if abs(x) > 2.4 or abs(next_angle) > 0.2:
                yield [(1, 0, None) if episodic else (1, -1, middle)]
                continue
            # Newton's laws for the cart and for the pole, as two equations in their accelerations.
            inertia = [[1.1, 0.05 * cos(angle)], [cos(angle), 2 / 3]]
            cart, pole = np.linalg.solve(inertia, [force + 0.05 * spin**2 * sin(angle), 9.8 * sin(angle)]).tolist()
            point = x, clamp(speed + 0.05 * cart, 2), next_angle, clamp(spin + 0.05 * pole, 2)
            yield [(p, int(episodic), corner) for p, corner in corners(point, steps)]

    assert solved(name).start_value == optimum([middle], choices, 1 if episodic else 0.99)


def test_mountain_car():
    def choices(state):
        position, velocity = state[0] * 0.025, state[1] * 0.0025
        for push in (-1, 0, 1):
            v = clamp(velocity + 0.001 * push - 0.0025 * cos(3 * position), 0.07)
            point = (-1.2, 0) if position + v <= -1.2 else (position + v, v)
            yield [(p, -1, None if corner[0] >= 20 else corner) for p, corner in corners(point, (0.025, 0.0025))]

    assert solved("mountain_car").start_value == optimum([(k, 0) for k in range(-24, -15)], choices)


def test_driving():
    def traffic(gap, speed):
        return [(0.3, 8), (0.7, None)] if gap is None else [(1, gap - speed if gap >= speed else None)]

    def choices(state):
        lane, speed, gaps = state
        for to, v in [(lane, speed), (1 - lane, speed), (lane, max(speed - 1, 0)), (lane, min(speed + 1, 3))]:
            if gaps[to] is not None and gaps[to] <= v:
                yield [(1, -50, None)]
            else:
                yield [(p * q, v, (to, v, (a, b))) for p, a in traffic(gaps[0], v) for q, b in traffic(gaps[1], v)]

    assert solved("driving").start_value == optimum([(0, 0, (None, None))], choices, 0.95)


def test_the_elevator():
    calls = [(0.15, {0}), (0.05, {1}), (0.05, {2}), (0.05, {3}), (0.7, set())]

    def choices(state):
        at, called, wanted = state
        cost = len(called) + len(wanted)
        for to in {at - 1, at + 1} & {0, 1, 2, 3}:
            yield [(p, cost, (to, called | call, wanted)) for p, call in calls]
        buttons = [set()] if at not in called else [{0}] if at else [{1}, {2}, {3}]
        yield [
            (p / len(buttons), cost, (at, (called - {at}) | call, (wanted - {at}) | button))
            for p, call in calls
            for button in buttons
        ]

    expected = optimum([(0, frozenset(), frozenset())], choices, 0.95, sign=lambda state: -1)
    assert solved("elevator").start_value == expected


def test_channel_assignment():
    rate = 4 * 1.5 + 4 * 3  # of arrivals in four cells, and of endings if every channel were in use

    def choices(state):
        calls, caller = state
        if caller is None:
            arrivals = [(1.5 / rate, 0, (calls, cell)) for cell in range(4)]
            yield arrivals + [(1 / rate, 0, (calls - {call}, None)) for call in product(range(4), range(3))]
            return
        yield [(1, 0, (calls, None))]
        for channel in {0, 1, 2} - {channel for cell, channel in calls if abs(cell - caller) < 2}:
            yield [(1, 1, (calls | {(caller, channel)}, None))]

    assert solved("channel_assignment").start_value == optimum([(frozenset(), None)], choices, 0.99)


def test_the_bandit():
    assert solved("bandit")["casino"].q == pytest.approx({"steady": 1, "coin": 0.5, "noisy": 1.2, "long_shot": 1.5})


def test_machine_replacement():
    def choices(wear):
        yield [(1, 70 if wear == 10 else 40, 0)]
        if wear < 10:
            yield [(wear / 100, 2 * wear, 10), (0.4, 2 * wear, wear + 1), (0.6 - wear / 100, 2 * wear, wear)]

    assert solved("machine_replacement").start_value == optimum([0], choices, 0.95, sign=lambda state: -1)


def test_savings():
    def choices(state):
        wealth, employed = state
        work = 0.9 if employed else 0.4
        for spent in range(wealth + 1):
            yield [
                (p * q, sqrt(spent), (after, job))
                for p, job in [(work, True), (1 - work, False)]
                for q, (after,) in corners([min(1.02 * (wealth - spent) + 5 * job, 40)], [1])
            ]

    assert solved("savings").start_value == optimum([(5, True)], choices, 0.95)


@pytest.mark.parametrize(("points", "checkers", "home"), [(5, 2, 2), (4, 3, 3)])
def test_backgammon(points, checkers, home):
    bar = points + 1

    def plays(own, other, die):
        """Each side is a sorted tuple of how far its checkers have to go."""
        for origin in {bar} if bar in own else set(own):
            rest, to = list(own), origin - die
            rest.remove(origin)
            if to > 0 and other.count(bar - to) < 2:
                yield tuple(sorted([*rest, to])), tuple(sorted(bar if p == bar - to else p for p in other))
            elif to <= 0 and own[-1] <= home and (to == 0 or origin == own[-1]):
                yield tuple(rest), other

    def choices(state):
        side, own, other, dice = state
        if not dice:
            return [[(1 / 9, 0, (side, own, other, roll)) for roll in product((1, 2, 3), repeat=2)]]
        moves = []
        for i, die in enumerate(dice):
            left = dice[:i] + dice[i + 1 :]
            for mine, theirs in plays(own, other, die):
                after = (side, mine, theirs, left) if left else (-side, theirs, mine, ())
                moves.append([(1, 0, after) if mine else (1, int(side == 1), None)])
        return moves or [[(1, 0, (-side, other, own, ()))]]

    setup = (points,) * checkers
    expected = optimum([(1, setup, setup, ())], choices, sign=lambda state: state[0])
    assert solved("backgammon", points=points, checkers=checkers, home=home).start_value == expected
