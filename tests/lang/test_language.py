"""Each rule of the language, on a model small enough to work out by hand."""

import numpy as np
import pytest
from scipy import stats

import mdpdsl


def edges(mdp, state, action=None):
    """{(target, reward): probability}"""
    graph = mdpdsl.to_networkx(mdp, state, depth=1)
    chance = (state, action) if action else next(iter(graph[state]))
    return {(target, data["reward"]): data["probability"] for _, target, data in graph.out_edges(chance, data=True)}


def starts(mdp):
    return {name: p for name, p in zip(mdp.states, mdp.start.tolist(), strict=True) if p}


def test_named_states():
    mdp = mdpdsl.loads("""
terminal "the end" : 5, 007
state start
  action move
    reward 1
    30% : 2 -> end
    0.7     -> in
    otherwise -> 7
  action draw -> "the end"
state end
  1/4 : 1 -> start
  3/4 : 2 -> start
state in
  action stay -> stay
""")
    assert mdp.states == ["start", "end", "in", "the end", "7"]
    assert edges(mdp, "start", "move") == {("end", 3): 0.3, ("in", 1): 0.7}
    assert edges(mdp, "end", "next") == {("start", 1): 0.25, ("start", 2): 0.75}
    assert edges(mdp, "in", "stay") == {("in", 0): 1}
    assert (mdp.n_edges, mdp.worth.tolist(), starts(mdp)) == (5, [0, 0, 0, 5, 0], {"start": 1})


def test_named_states_take_parameters_guards_and_draws():
    mdp = mdpdsl.loads("""
state a
  action bet(n in 1..3) when n != 2
    draw k ~ binomial(n, 0.5)
    k > 0 : k -> a
    otherwise -> end
""")
    assert mdp.actions == ("bet(1)", "bet(3)")
    assert edges(mdp, "a", "bet(3)") == {("end", 0): 1 / 8, ("a", 1): 3 / 8, ("a", 2): 3 / 8, ("a", 3): 1 / 8}


def test_plain_lines_mean_the_same_as_parsed_ones():
    plain = "state a\naction go\n0.25 : -1.5e1 -> a\n0.75 -> 12\n0 : 3 -> a\nstate 12\n1 : +2 -> a"
    parsed = (
        plain.replace("0.25", "(0.25)").replace("0.75", "(0.75)").replace("state ", "state\t").replace("1 :", "(1) :")
    )
    for ours, theirs in zip(mdpdsl.loads(plain).to_dense(), mdpdsl.loads(parsed).to_dense(), strict=True):
        assert ours.tolist() == theirs.tolist()


def test_a_remainder_is_exact_and_rounding_is_none(backend):
    assert edges(mdpdsl.loads("terminal b\nstate a\n1 - 1e-12 : 1 -> a\notherwise -> b"), "a")["b", 0] == 1e-12
    mdp = mdpdsl.loads(
        "var x in 1..1\naction go\n0.7 * x -> stay\n0.3 * x -> stay\n1 - 0.7 * x - 0.3 -> x = 5\notherwise -> x = 9"
    )
    assert edges(mdp, "x=1") == {("x=1", 0): 1}


def test_a_sum_within_1e_9_is_rescaled():
    for text in (
        "state a\n0.5 -> a\n0.4999999995 -> end",
        "var x in 0..0\naction go\n0.5 -> stay\n0.4999999995 -> end",
    ):
        assert mdpdsl.loads(text).rows.probability.sum() == pytest.approx(1, abs=1e-15)


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("", {"x=1,on=false": 0.5, "x=2,on=false": 0.5}),
        ("start x = 2", {"x=2,on=false": 1}),
        ("start x = 0", {"x=0,on=false": 1}),
        ("start when x < 2", {"x=1,on=false": 1}),
        ("start\n 0.2 -> x = 1\n otherwise -> x = 2, on = false", {"x=1,on=false": 0.2, "x=2,on=false": 0.8}),
    ],
)
def test_start_states(lines, expected):
    mdp = mdpdsl.loads(f"var x in 0..2\nvar on in bool = false\nterminal when x == 0\n{lines}\naction go -> on = true")
    assert starts(mdp) == expected
    assert mdp.n_states == 5


def test_assignments_are_simultaneous_and_primes_read_the_next_state(backend):
    mdp = mdpdsl.loads("""
var a in 0..3 = 1
var b in 0..3 = 2
var v[3] in {low, high} = [low, low, high]
let rise = a' - a
action swap 1 : 10 * rise + (v'[0] == high) + 100 * (v[2]' == high) -> a = b, b = a, v[0] = v[2], v[2] = v[0]
action quit 1 : a' -> end
action fill 1 : sum(k == low for k in v') -> v = [low for k in v]
""")
    state = "a=1,b=2,v=[low,low,high]"
    assert edges(mdp, state, "swap") == {("a=2,b=1,v=[high,low,low]", 11): 1}
    assert edges(mdp, state, "quit") == {("end", 1): 1}
    assert edges(mdp, state, "fill") == {("a=1,b=2,v=[low,low,low]", 3): 1}
    assert mdp.states.index("b = 2, v=[low, low, high], a=1") == mdp.states.index(state)


def test_a_value_between_points_goes_to_both(backend):
    mdp = mdpdsl.loads("""
var x in -0.2..0.4 step 0.1 = 0
var y in [0, 1, 5] = 0
action between 1 : x' -> x = 0.125, y = 2
action near -> x = 0.1 + 0.2, y = 5
""")
    assert edges(mdp, "x=0,y=0", "between") == pytest.approx({
        ("x=0.1,y=1", 0.1): 9 / 16, ("x=0.1,y=5", 0.1): 3 / 16, ("x=0.2,y=1", 0.2): 3 / 16, ("x=0.2,y=5", 0.2): 1 / 16,
    })  # fmt: skip
    assert edges(mdp, "x=0,y=0", "near") == {("x=0.3,y=5", 0): 1}


def test_the_elements_of_an_array_go_between_points_independently(backend):
    mdp = mdpdsl.loads("var v[2] in 0..10 step 10 = 0\naction go -> v = [5, 1]")
    assert edges(mdp, "v=[0,0]") == pytest.approx(
        {("v=[0,0]", 0): 0.45, ("v=[0,10]", 0): 0.05, ("v=[10,0]", 0): 0.45, ("v=[10,10]", 0): 0.05}
    )


def test_action_parameters(backend):
    mdp = mdpdsl.loads("""
var x in 0..2
action go(a in 1..x, b in -1..a - 1) when a + b != 1
  -> stay
action turn(way in {left, right}, hard in bool, rate in [0.5]) when way == left or hard
  -> stay
""")
    assert list(mdpdsl.solve(mdp)["x=2"].q)[:3] == ["go(1,-1)", "go(2,0)", "go(2,1)"]
    assert list(mdpdsl.solve(mdp)["x=0"].q) == [
        "turn(left,false,0.5)",
        "turn(left,true,0.5)",
        "turn(right,true,0.5)",
    ]


@pytest.mark.parametrize("x", ["1", "x"])
@pytest.mark.parametrize(
    ("draw", "law", "cap"),
    [
        ("bernoulli(0.3 * {})", stats.bernoulli(0.3), None),
        ("uniform(-1, 3 * {})", stats.randint(-1, 4), None),
        ("uniform(k for k in 0..8 if k < 4 * {})", stats.randint(0, 4), None),
        ("binomial(12 * {}, 0.35)", stats.binom(12, 0.35), None),
        ("binomial(2000, 0.4 * {}, max=790)", stats.binom(2000, 0.4), 790),
        ("binomial(4, {})", stats.binom(4, 1), None),
        ("poisson(3.5 * {})", stats.poisson(3.5), None),
        ("poisson(900 * {})", stats.poisson(900), None),
        ("poisson(0 * {})", stats.poisson(0), None),
        ("poisson(2 * {}, max=40)", stats.poisson(2), 40),
        ("geometric(0.2 * {})", stats.nbinom(1, 0.2), None),
        ("geometric(1e-9 * {}, max=5)", stats.nbinom(1, 1e-9), 5),
        ("categorical([0.2, 0, 0.8 * {}])", stats.rv_discrete(values=([0, 2], [0.2, 0.8])), None),
    ],
)
def test_draws_against_scipy(draw, law, cap, x):
    found = edges(mdpdsl.loads(f"var x in 1..1\naction go\n draw k ~ {draw.format(x)}\n 1 : k -> stay"), "x=1")
    chances = {int(k): p for (_, k), p in found.items()}
    last = max(chances)
    assert sum(chances.values()) == pytest.approx(1, abs=1e-13)
    assert last == cap if cap else law.sf(last) < 1e-12
    assert chances.pop(last) == pytest.approx(law.sf(last - 1), rel=1e-9, abs=0)
    assert list(chances.values()) == pytest.approx(law.pmf(list(chances)).tolist(), rel=1e-9, abs=1e-290)


def test_normal_draws_have_the_right_moments(backend):
    found = edges(mdpdsl.loads("var x in 2..2\naction go\n draw e ~ normal(1, x, points=5)\n 1 : e -> stay"), "x=2")
    moments = [sum(p * (e - 1) ** k for (_, e), p in found.items()) for k in range(5)]
    assert (len(found), moments) == (5, pytest.approx([1, 0, 4, 0, 48], abs=1e-12))


def test_draws_depend_on_those_above_and_may_be_empty_if_unread(backend):
    mdp = mdpdsl.loads("""
var x in 0..3 = 0
action go
  draw a ~ uniform(0, 1)
  draw b ~ uniform(1, 2 * a)
let total = a + b
  a == 0 -> stay
  a == 1 : total -> x = b
action other
  draw x ~ uniform(1, x)
  -> x = x if false else 0
""")
    assert edges(mdp, "x=0", "go") == {("x=0", 0): 0.5, ("x=1", 2): 0.25, ("x=2", 3): 0.25}


def test_the_first_terminal_rule_counts_and_a_horizon_has_a_worth():
    mdp = mdpdsl.loads(
        "var x in 0..3\nhorizon 1 : 10 * x\nterminal when x == 3 : 1\nterminal when x >= 2 : 2\naction go -> x += 1"
    )
    assert mdpdsl.solve(mdp).values.tolist() == [10, 2, 2, 1]


def test_grid_rules(backend):
    mdp = mdpdsl.loads("""
var key in bool = false
grid
  | K  M  G
  | S  C  #
move 0.5 forward, 0.25 back, otherwise stay
  reward -1
cell M : -5
cell C : -100 -> S
cell G -> end
action take when not key
  cell(x, y) == "K" : 7 -> key = true
  otherwise -> x = 2, y = 2
""")
    at = "key=false,x={},y={}".format
    assert starts(mdp) == {at(1, 1): 1}
    assert edges(mdp, at(1, 1), "right") == {(at(1, 1), -100): 0.5, (at(1, 1), -1): 0.5}
    assert edges(mdp, at(2, 2), "right") == {(at(3, 2), -1): 0.5, (at(1, 2), -1): 0.25, (at(2, 2), -1): 0.25}
    assert edges(mdp, at(1, 1), "take") == {(at(2, 2), -5): 1}
    assert edges(mdp, at(2, 2), "take") == {(at(2, 2), 0): 1}
    assert edges(mdp, at(1, 2), "take") == {("key=true,x=1,y=2", 7): 1}
    assert mdp.terminal[mdp.states.index(at(3, 2))]
    assert at(2, 1) not in mdp.states


def test_slips_are_relative_to_the_move():
    mdp = mdpdsl.loads("grid\n|...\n|...\n|...\nmove 0.4 forward, 0.3 left, 0.2 right, 0.1 back")
    assert edges(mdp, "(2,2)", "left") == {
        ("(1,2)", 0): 0.4,
        ("(2,1)", 0): 0.3,
        ("(2,3)", 0): 0.2,
        ("(3,2)", 0): 0.1,
    }


def test_keywords_are_names_elsewhere_and_order_is_free():
    mdp = mdpdsl.loads("""
action action
  state == 1 : floor + reward -> state = 0
  reward * 0 + (state == 0) -> state +=
      step
param reward = step + 1
var floor in 3..3
param step = 1
var state in 0..step
""")
    assert edges(mdp, "floor=3,state=1") == {("floor=3,state=0", 5): 1}


def test_a_let_belongs_to_the_action_only_if_indented_or_dependent():
    mdp = mdpdsl.loads("""
var x in 0..0
action a when fine
  let pay = 1
  let fine = true
  1 : pay + shared -> stay
let shared = 10
action b
  let pay = 2
  1 : pay + shared -> stay
""")
    assert mdp.reward.tolist() == [11, 12]


CLEAN = 'title "Café"\ndiscount 0.5\nstate é\n  action go\n    0.5 : -1 -> é\n    0.5 : 2 * 3 -> 終\nterminal 終\n'


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("  ", "\t").replace("\n", "  \n\n").strip(),
        CLEAN.replace("  ", ""),
        CLEAN.replace("state", "State").replace("action", "ACTION").replace("go", "go:"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.replace("->", "→").replace("-1", "−1").replace('"Café"', "“Café”").replace(" ", "\u00a0"),
        CLEAN.replace("2 * 3", "(2 # six\n * 3)").replace("-1 ->", "-1 ->\n"),
    ],
)
def test_a_spec_as_people_type_it(text):
    mdp = mdpdsl.loads(text)
    assert (mdp.title, list(mdp.states), mdp.discount, mdp.reward.tolist()) == (
        "Café",
        ["é", "終"],
        0.5,
        [2.5],
    )


def test_names_in_scripts_with_combining_marks():
    assert mdpdsl.loads("var स्थिति in {ऊपर, नीचे}\naction चलो -> स्थिति = नीचे").states[0] == "स्थिति=ऊपर"


def test_overrides():
    text = 'param n = 1\nparam m = n + 1\nparam prices = [1]\nparam who = "a"\nvar x in 0..m\naction go 1 : prices[0] + (who == "b c") -> stay'
    params = {"n": "2 * 2", "prices": np.array([2.5]), "who": "b c"}
    mdp = mdpdsl.loads(text, params, discount="50%", horizon=3, objective="minimize cost")
    assert (mdp.n_states, mdp.reward[0], str(mdp.objective)) == (
        6,
        3.5,
        "minimize cost, discount 0.5, horizon 3",
    )
    with pytest.raises(ValueError, match="did you mean `prices`"):
        mdpdsl.loads(text, {"price": 1})


@pytest.mark.parametrize("header", ["var x in 0..0", "state s"])
def test_a_let_with_parameters_inside_an_action(header):
    mdp = mdpdsl.loads(f"{header}\naction a\n  let unused(v) = v[0]\n  let double(v) = 2 * v\n  1 : double(4) -> stay")
    assert mdp.reward.tolist() == [8]


def test_another_objective_takes_the_place_of_the_discount_too():
    assert mdpdsl.loads("discount 0.5\nstate a\n1 : 1 -> a", objective="maximize average reward").discount == 1


@pytest.mark.parametrize(
    "lines",
    [
        "1 : 0.1 * x - 0.3 -> stay",
        "let net = 0.1 * x - 0.3\n 1 : 2 * net -> stay",
        "reward -0.3\n 1 : 0.1 * x -> stay",
        "draw d ~ poisson(x)\n 1 : d - 3 -> stay",
        "draw d ~ geometric(1 / (x + 1))\n 1 : d - 3 -> stay",
    ],
)
def test_a_reward_that_is_only_rounding_is_none(lines, backend):
    assert mdpdsl.solve(mdpdsl.loads(f"var x in 3..3\naction a\n {lines}")).start_value == 0


def test_a_fair_bet_on_an_endless_draw_in_a_named_state():
    assert mdpdsl.solve(mdpdsl.loads("state a\ndraw d ~ poisson(3)\n1 : d - 3 -> a")).start_value == 0


def test_a_state_named_twice_at_the_start_counts_once_and_a_map_may_be_one_column():
    assert starts(mdpdsl.loads("start a, a, b\nstate a\n1 : 1 -> b\nterminal b")) == {"a": 0.5, "b": 0.5}
    assert mdpdsl.solve(mdpdsl.loads("grid\n| S\n| .\n| +5\nmove")).start_value == 5
