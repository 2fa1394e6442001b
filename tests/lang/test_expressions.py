"""Expressions mean what they mean in Python, as constants, interpreted and compiled."""

import math
import random

import pytest

import mdpdsl

FUNCTIONS = {name: getattr(math, name) for name in ("floor", "ceil", "sqrt", "exp", "log", "sin", "cos", "pi")}
FUNCTIONS["clamp"] = lambda v, low, high: min(max(v, low), high)
TABLE = [[3, -1, 4], [1, 5], [9.5]]


def rewards(expressions, header="var x in -4..4"):
    actions = "\n".join(f"action a{i} 1 : {expression} -> stay" for i, expression in enumerate(expressions))
    return mdpdsl.loads(f"param table = {TABLE}\n{header}\n{actions}").to_dense()[1]


def generated(rng, depth):
    if depth == 0:
        return rng.choice(["x", "x", "x", "2", "3", "7", "0", "0.5", "0.1", "1e3", "True"])
    a, b, c = (generated(rng, rng.randrange(depth)) for _ in range(3))
    return rng.choice([
        *(f"({a} {sign} {b})" for sign in ("+", "-", "*", "/", "//", "%", "<", "<=", "==", "!=", ">", ">=")),
        f"(-{a})", f"({a} ** 2)", f"(2 ** {a})", f"({a} < {b} <= {c})", f"({a} if {b} else {c})", f"(not {a})",
        f"({a} > 0 and {b} > 0)", f"({a} > 0 or {b} > 0)", f"({a} in [{b}, {c}])", f"({a} not in [{b}, 1])",
        f"min({a}, {b})", f"max({a}, {b}, {c})", f"abs({a})", f"floor({a})", f"ceil({a})", f"round({a})",
        f"clamp({a}, {b}, {c})", f"sqrt(abs({a}))", f"sin({a})", f"log(1 + abs({a}))", f"[{a}, {b}, {c}][x % 3]",
        f"sum(k * {a} for k in [1, 2, 3] if k != {b})", f"max(k + {a} for k in table[x % 3])",
        f"any(k == {a} for row in table for k in row)", f"len([k for k in table[0] if k > {a}])",
        f"([{a}, 1] == [{b}, 1])", f"([{a}] + [{b}] * 2)[x % 3]",
    ])  # fmt: skip


def in_python(expression):
    try:
        values = [float(eval(expression, {**FUNCTIONS, "table": TABLE, "x": x})) for x in range(-4, 5)]
    except (ArithmeticError, ValueError):
        return None
    return values if max(map(abs, values)) < 1e15 else None


@pytest.mark.parametrize("seed", range(2))
def test_random_expressions_agree_with_python(seed, backend):
    rng = random.Random(seed)
    known = {e: values for e in (generated(rng, 4) for _ in range(120)) if (values := in_python(e))}
    for expression, column in zip(known, rewards(known).T, strict=True):
        assert column.tolist() == pytest.approx(known[expression], rel=1e-12, abs=1e-15), expression
    as_constants = rewards(known, header="param x = 3\nvar s in 0..0")[0]
    assert as_constants.tolist() == pytest.approx([values[7] for values in known.values()], rel=1e-12, abs=1e-15)


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("80%", 0.8), ("7%2", 1), ("7 % 2", 1), ("7%(2)", 1), ("50% * 4", 2), ("+1", 1), (".5", 0.5), ("1e-3", 0.001),
        ("1_000", 1000), ("-2 ** 2", -4), ("2 ** -1", 0.5), ("2 ** 3 ** 2", 512), ("10 ** 30", 1e30), ("TRUE + false", 1),
        ("2 and 3", 1), ("0 or 5", 1), ("round(2.5) + round(3.5)", 6), ("round(pi, 2)", 3.14), ("1 - 0.7 - 0.3", 0),
        ("2.5 in 0..9", 0), ("3 not in 0..2", 1), ("0.3 in 0..1 step 0.1", 1), ("len(5..1)", 0), ("sum(1..100)", 5050),
        ("sum(a * b for a, b in [[1, 2], [3, 4]])", 14), ("all(k > 0 for k in [])", 1), ("discount", 1),
        ("0 if 0 == 0 else 1 / 0", 0), ('"a" == "a"', 1), ("3 × 2 − 1", 5), ("1 ≤ 2 ≠ 3", 1),
    ],
)  # fmt: skip
def test_what_python_does_not_have(expression, value):
    assert rewards([expression], header="var s in 0..0")[0, 0] == value


def test_only_what_is_needed_is_evaluated(backend):
    guarded = [
        "1 / x if x != 0 else 0",
        "x != 0 and 6 // x > 1",
        "0 <= x < 3 > table[0][x]",
        "any(k / x > 0 for k in [x] if x)",
    ]
    assert rewards(guarded)[4].tolist() == [0, 0, 0, 0]
    assert rewards(["inverse if x else 0"], "var x in 0..2\nlet inverse = 1 / x")[:, 0].tolist() == [
        0,
        1,
        0.5,
    ]


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("1 / (x - 2)", "division by zero"), ("1 // (x - 2)", "division by zero"), ("1 % (x - 2)", "division by zero"),
        ("table[0][x + 1]", "no index 3 in a list of 3 items"), ("table[0][1 - x]", "no index -1"),
        ("table[0][x / 4 * (x == 2)]", "must be a whole number, but it is 0.5"), ("x * 2 ** 62", "too large for a whole number"),
        ("(x + 1) ** 41 * (x == 2) if x == 2 else 0", "too large for a whole number"), ("sqrt(1 - x)", r"sqrt\(-1\) is not defined"),
        ("log(2 - x)", r"log\(0\) is not defined"), ("exp(400 * x)", r"exp\(800\) is too large"), ("(1 - x) ** 0.5", "not a real number"),
        ("1e308 * x", "not a finite number"), ("min(k for k in x..1)", "nothing to choose from"), ("floor(x // 2 * 1e19)", "too large"),
        ("sum(k for k in 0..x // 2 * 10 ** 15)", "more than 200,000,000 steps"),
    ],
)  # fmt: skip
def test_a_fault_names_the_line_the_state_and_the_action(expression, message, backend):
    with pytest.raises(mdpdsl.SpecError, match=f"{message}.*, for `a0` in state `x=2`\n.*<spec>:3:"):
        rewards([expression], header="var x in 0..2")


def test_a_list_that_would_fill_the_memory_is_refused():
    with pytest.raises(mdpdsl.SpecError, match="more than 100,000,000 items"):
        rewards(["[k for k in 0..x * 150000000][0]"], header="var x in 1..1")


def test_lets_with_parameters_nest_and_take_lists(backend):
    header = """var x in 0..2
let double(v) = [2 * k for k in v]
let minus(a, b) = a - b + 0 * sum(k for k in 0..20 if k % 3 == 1 and k * k > 5)
"""
    assert rewards(["minus(minus(x, 1), minus(0.5, x))", "sum(double(double([x, 1])) + double([x]))"], header).tolist() == [
        [-1.5, 4], [0.5, 10], [2.5, 16],
    ]  # fmt: skip


def test_a_chain_of_lets_is_not_expanded():
    chain = "\n".join(f"let a{i + 1} = a{i} + a{i}" for i in range(60))
    assert rewards(["a60"], f"var x in 0..1\nlet a0 = x\n{chain}")[1, 0] == 2**60
