"""A value network with one hidden layer, over the variables of a state."""

from typing import NamedTuple

import numpy as np

from mdpdsl.model.mdp import MDP
from mdpdsl.model.rows import Indices, Reals
from mdpdsl.model.states import VariableStates

_MOST_LEVELS = 32


class Network(NamedTuple):
    """Each variable turns on one input of its own. One with many values shares between the two nearest of 32."""

    inputs: Indices  # by state and variable
    shares: Reals  # how much of that goes to the next input
    n_variables: int
    n_hidden: int
    first_layer: Reals  # by input and unit
    second_layer: Reals  # by unit, and then the output's bias
    hidden: Reals  # the units' activations for the state that was evaluated last


def new_network(mdp: MDP, n_hidden: int, rng: np.random.Generator) -> Network:
    states = mdp.states
    columns = [(np.arange(mdp.n_states), mdp.n_states, mdp.n_states)]
    if isinstance(states, VariableStates) and states.variables:
        slots = [slot for own in states.packing.slots for slot in own]
        columns = [(slot.positions(states.keys), slot.n_values, min(slot.n_values, _MOST_LEVELS)) for slot in slots]
    inputs, shares, n_inputs = [], [], 0
    for positions, n_values, levels in columns:
        scaled = positions * (levels - 1.0) / max(n_values - 1, 1)
        inputs.append(n_inputs + scaled.astype(np.int32))
        shares.append((scaled % 1).astype(np.float32))
        n_inputs += levels
    return Network(
        np.column_stack(inputs).ravel(),
        np.column_stack(shares).ravel(),
        len(columns),
        n_hidden,
        rng.normal(0, len(columns) ** -0.5, (n_inputs + 1) * n_hidden),
        rng.normal(0, 0.1 / (n_hidden + 1) ** 0.5, n_hidden + 1),
        np.zeros(n_hidden),
    )


def output(net: Network, s: int) -> float:
    n, hidden = net.n_hidden, net.hidden
    for j in range(n):
        hidden[j] = 0.0
    for k in range(s * net.n_variables, (s + 1) * net.n_variables):
        row, share = net.inputs[k] * n, net.shares[k]
        for j in range(n):
            hidden[j] += net.first_layer[row + j] + share * (net.first_layer[row + n + j] - net.first_layer[row + j])
    for j in range(n):
        hidden[j] = hidden[j] / (1 + abs(hidden[j]))
    total: float = net.second_layer[n]
    for j in range(n):
        total += net.second_layer[j] * hidden[j]
    return total


def descend(net: Network, s: int, push: float) -> None:
    """Move the weights by `push` times the gradient of the output, which must just have been worked out for s."""
    n, hidden = net.n_hidden, net.hidden
    net.second_layer[n] += push / n
    for j in range(n):
        slope = net.second_layer[j] * (1 - abs(hidden[j])) * (1 - abs(hidden[j]))
        net.second_layer[j] += push * hidden[j] * 8 / n
        hidden[j] = push * slope * 64 / net.n_variables
    for k in range(s * net.n_variables, (s + 1) * net.n_variables):
        row, share = net.inputs[k] * n, net.shares[k]
        for j in range(n):
            net.first_layer[row + j] += hidden[j] * (1 - share)
        for j in range(n if share > 0 else 0):
            net.first_layer[row + n + j] += hidden[j] * share
