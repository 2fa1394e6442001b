"""Random specs, run by the interpreter and by quick and optimised native code, against plain Python."""

import ast
import math
import random
from collections import defaultdict
from itertools import product

import pytest

import mdpdsl
from mdpdsl.compiler import explorer, key_table, recorder
from mdpdsl.compiler.transitions import _quotient
from mdpdsl.machine import emitter, engine
from mdpdsl.machine.code import Buffer, Var, repeat, seq
from tests.fuzz.support import SEEDS

LOWS = [0, 0, -3, 5, -(2**31), 2**31 - 2, 3037000498, -(2**52)]
SIZES = [4, 3, 3, 7, 2**31 + 1, 10**15, 2**52]


@pytest.fixture(params=["interpreted", "quick", "optimised", "batched"])
def tier(request, monkeypatch):
    monkeypatch.setattr(engine, "INTERPRETED_SECONDS", 1e9 if request.param == "interpreted" else 0.0)
    if request.param == "batched":
        monkeypatch.setattr(key_table, "_MOST_DIRECT", 0)
        monkeypatch.setattr(recorder, "_BATCH", 6)
        monkeypatch.setattr(explorer, "_ONE_BY_ONE", 0)
    if request.param == "optimised":
        compile = emitter.Native.compile
        monkeypatch.setattr(emitter.Native, "compile", lambda self, effort: compile(self, 1))


def fitting(value):
    if isinstance(value, int) and not -(2**63) <= value < 2**63:
        raise OverflowError
    return value


class In64Bits(ast.NodeTransformer):
    def visit(self, node):
        node = self.generic_visit(node)
        is_sum = isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call)
        return ast.Call(ast.Name("fitting", ast.Load()), [node], []) if is_sum else node


def python(text):
    code = compile(ast.fix_missing_locations(In64Bits().visit(ast.parse(text, mode="eval"))), "", "eval")
    return lambda names: eval(code, {"fitting": fitting, **names})


def whole(rng, names, depth):
    """It always reads a name, since a constant that overflows would become a real."""
    if depth <= 0:
        return rng.choice(names)
    a, b = whole(rng, names, depth - 1), whole(rng, names, rng.randrange(depth))
    k, test = (
        rng.choice([b, b, "2", "3", "-1", "-7", "2147483648", "3037000500", str(2**63 - 3)]),
        condition(rng, names, depth - 1),
    )
    return rng.choice([
        f"({a} + {k})", f"({k} - {a})", f"({a} * {k})", f"({a} // {k})", f"({a} % {k})", f"({a} % 5 * {k})", f"(-{a})",
        f"abs({a})", f"min({a}, {k})", f"max({a}, {k})", f"({a} if {test} else {k})", f"({test} + {a})", f"({a} ** 2)",
        f"arr[{a} % 3]", f"[{a}, {k}][{test}]", f"max(i * {a} for i in [1, -2, {k}] if i == 1 or {test})",
    ])  # fmt: skip


def condition(rng, names, depth):
    a, b = whole(rng, names, depth - 1), rng.choice([*names, "0", "1"])
    if depth <= 0:
        return f"({a} {rng.choice(['<', '<=', '==', '!=', '>'])} {b})"
    p, q, r = (condition(rng, names, rng.randrange(depth)) for _ in range(3))
    return rng.choice([
        f"({p} and {q})", f"({p} or {q} or {r})", f"(not {p})", f"({p} if {q} else {r})", f"(True if {p} else False)",
        f"({p} and True)", f"(False or {p})", f"(-2 <= {a} < {b})", f"({a} in arr)", f"any(i > {a} for i in arr)",
    ])  # fmt: skip


class Model:
    """Each variable stays within three values at one end of its domain, however wide that is."""

    def __init__(self, rng):
        self.bases, lines = {}, []
        for name in ("x", "y", "arr"):
            low = rng.choice(LOWS[: rng.choice([4, len(LOWS)])])
            high = low + rng.choice(SIZES) - 1
            self.bases[name] = base = rng.choice([low, high - 2]) if rng.random() < 0.5 else low
            lines.append(f"var {name}{'[3]' * (name == 'arr')} in {low}..{high} = {base}")
        names = ["x", "y", "arr[0]", "arr[2]", "n"]
        self.texts = {"guard": f"n == 0 or {condition(rng, names, 2)}", "index": f"{whole(rng, names, 1)} % 2 * 2"}
        names.append("d")
        self.texts |= {
            name: f"{base} + {whole(rng, names, 2)} % {2 + (name == 'x')}" for name, base in self.bases.items()
        }
        self.texts |= {"chance": f"{whole(rng, names, 1)} % 5 / 4", "reward": f"{whole(rng, names, 3)} % 1000003 / 8"}
        draw, self.law = rng.choice([
            ("bernoulli(0.25)", {0: 0.75, 1: 0.25}), ("uniform(-2, 1)", dict.fromkeys(range(-2, 2), 0.25)),
            ("binomial(2, 0.5)", {0: 0.25, 1: 0.5, 2: 0.25}), ("geometric(0.5, max=1)", {0: 0.5, 1: 0.5}),
        ])  # fmt: skip
        self.text = "\n".join(lines) + (
            "\naction go(n in -1..0) when {guard}\n draw d ~ {draw}\n"
            " {chance} : {reward} -> x = {x}, arr[{index}] = {arr}\n otherwise -> y = {y}\n"
        ).format(draw=draw, **self.texts)

    def choices(self):
        """By state and action, the mean reward and the probability of each next state."""
        run = {name: python(text) for name, text in self.texts.items()}
        states, found = [(self.bases["x"], self.bases["y"], (self.bases["arr"],) * 3)], {}
        for (x, y, arr), n in ((state, n) for state in states for n in (-1, 0)):
            names, reward, edges = {"x": x, "y": y, "arr": arr, "n": n}, 0, defaultdict(float)
            if not run["guard"](names):
                continue
            for names["d"], weight in self.law.items():
                if chance := run["chance"](names):
                    index = run["index"](names)
                    edges[run["x"](names), y, (*arr[:index], run["arr"](names), *arr[index + 1 :])] += weight * chance
                    reward += weight * chance * run["reward"](names)
                if chance < 1:
                    edges[x, run["y"](names), arr] += weight * (1 - chance)
            states += [state for state in edges if state not in states]
            found[spelled(x, y, arr), f"go({n})"] = (reward, {spelled(*state): p for state, p in edges.items()})
        return found


def spelled(x, y, arr):
    return f"x={x},y={y},arr=[{','.join(map(str, arr))}]"


def choices_of(mdp):
    names, (_, first, target, probability) = list(mdp.states), mdp.rows
    return {
        (names[s], mdp.action_name(c)): (mdp.reward[c], {names[target[e]]: probability[e] for e in range(*first[c : c + 2])})
        for s in range(mdp.n_states)
        for c in mdp.choices(s)
    }  # fmt: skip


def assert_agrees(model):
    try:
        expected = model.choices()
    except ArithmeticError:
        with pytest.raises(mdpdsl.SpecError, match=r"too large for a whole number|division by zero"):
            mdpdsl.loads(model.text)
    else:
        assert choices_of(mdpdsl.loads(model.text)) == expected, model.text


@pytest.mark.parametrize("seed", SEEDS)
def test_random_rules(seed, tier):
    rng = random.Random(seed)
    for _ in range(4):
        assert_agrees(Model(rng))


@pytest.mark.parametrize("seed", SEEDS)
def test_division_by_multiplying_is_exact(seed, backend):
    rng = random.Random(seed)
    divisors = [*range(1, 12), *(2**k + step for k, step in product((20, 31, 61), (-1, 0, 1))), 2**62 - 1, 2**62]
    for divisor in [*rng.sample(divisors, 4), math.ceil(2 ** rng.uniform(1, 61))]:
        top = (2**62 - 1) // divisor * divisor
        words = [0, divisor - 1, divisor % 2**62, max(top - 1, 0), top, 2**62 - 1, rng.getrandbits(62)]
        buffer, word = Buffer("int64", len(words)), Var()
        buffer.array[:] = words
        engine.Engine(
            repeat(len(words), lambda i, b=buffer, w=word, d=divisor: seq(w.set(b[i]), b.put(i, _quotient(w, d))))
        ).run()
        assert buffer.array.tolist() == [word // divisor for word in words]
