"""Batched Monte Carlo tree search with vector rewards (after Schrittwieser et al. 2020).

Returns are accumulated from the root, so a backup is a masked sum. Trees are preallocated and no control flow depends
on the data, so one simulation is a function of fixed shapes, which exports to ONNX once, as the body of a loop.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

PUCT_COEFFICIENT = 1.25

EvaluateStates = Callable[[Tensor], tuple[Tensor, Tensor]]  # states -> action logits, vector values
StepModel = Callable[[Tensor, Tensor], tuple[Tensor, Tensor, Tensor]]  # states, actions -> states, rewards, discounts


class Nodes(NamedTuple):
    """What is fixed when a node is expanded. Each field is (batch, nodes, ...), and node 0 is the root."""

    states: Tensor
    priors: Tensor  # by action
    path_rewards: Tensor  # the discounted sum from the root to the node
    discounts: Tensor  # the product from the root to the node
    returns: Tensor  # path_rewards + discounts * the node's value
    path_masks: Tensor  # by node: 1 for the node itself and its ancestors


class Tree(NamedTuple):
    nodes: Nodes
    children: Tensor  # (batch, nodes, actions): node indices; 0 for an unexpanded action
    visit_counts: Tensor  # (batch, nodes); 0 for an unused node
    utility_sums: Tensor  # (batch, nodes)


class SearchResult(NamedTuple):
    actions: Tensor
    visit_fractions: Tensor  # (batch, actions), at the root
    values: Tensor  # the mean return of the simulations through `actions`


def run_tree_search(
    states: Tensor, weights: Tensor, evaluate_states: EvaluateStates, step_model: StepModel, simulation_count: int
) -> SearchResult:
    node_indices = torch.arange(simulation_count + 1, device=states.device)
    batch_indices = torch.arange(states.shape[0], device=states.device)
    logits, values = evaluate_states(states)
    action_indices = torch.arange(logits.shape[1], device=states.device)
    # The first simulations each expand another action of the root, so that a wrong prior cannot exclude one.
    forced_count = min(logits.shape[1], (simulation_count + 1) // 2)

    def run_simulation(leaf_index: Tensor, tree: Tree) -> tuple[Tensor, Tree]:
        """Selects an unexpanded action, stores its result as node `leaf_index`, shape (1,), and backs it up."""
        nodes = tree.nodes
        q_values, edge_counts = _compute_edge_statistics(tree)
        scores = q_values + PUCT_COEFFICIENT * nodes.priors * tree.visit_counts.sqrt()[..., None] / (1 + edge_counts)
        parents, actions = _select_leaf_edges(tree.children, scores.argmax(2), node_indices)
        is_forced = leaf_index <= forced_count
        parents = torch.where(is_forced, 0, parents)
        actions = torch.where(is_forced, (nodes.priors[:, 0] - edge_counts[:, 0]).argmax(1), actions)

        next_states, rewards, discounts = step_model(nodes.states[batch_indices, parents], actions)
        logits, values = evaluate_states(next_states)
        parent_discounts = nodes.discounts[batch_indices, parents]
        path_rewards = nodes.path_rewards[batch_indices, parents] + parent_discounts * rewards
        discounts = parent_discounts * discounts
        returns = path_rewards + discounts * values
        is_leaf = node_indices == leaf_index
        path_mask = nodes.path_masks[batch_indices, parents] + is_leaf
        leaf = next_states, logits.softmax(1), path_rewards, discounts, returns, path_mask
        is_edge = (parents[:, None] == node_indices)[..., None] & (actions[:, None] == action_indices)[:, None]

        return leaf_index + 1, Tree(
            Nodes(*[field.index_copy(1, leaf_index, value[:, None]) for field, value in zip(nodes, leaf, strict=True)]),
            tree.children + leaf_index * is_edge,
            tree.visit_counts + path_mask,
            tree.utility_sums + path_mask * (returns * weights).sum(1, keepdim=True),
        )

    loop_state = node_indices.new_ones(1), _make_tree(states, logits, values, weights, node_indices)
    if torch.compiler.is_exporting():  # tracing a Python loop would take time and space for each simulation
        loop_state = torch.while_loop(lambda index, _: index[0] <= simulation_count, run_simulation, loop_state)
    else:
        for _ in range(simulation_count):
            loop_state = run_simulation(*loop_state)
    _, tree = loop_state

    q_values, edge_counts = (statistic[:, 0] for statistic in _compute_edge_statistics(tree))
    best_actions = (edge_counts + q_values / 2).argmax(1)  # Q-values only break ties
    best_children = tree.children[batch_indices, 0, best_actions]
    subtree_mask = tree.nodes.path_masks[batch_indices, :, best_children]
    return_sums = (subtree_mask[..., None] * tree.nodes.returns).sum(1)
    mean_returns = return_sums / tree.visit_counts[batch_indices, best_children, None]
    return SearchResult(best_actions, edge_counts / simulation_count, mean_returns)


def _make_tree(states: Tensor, logits: Tensor, values: Tensor, weights: Tensor, node_indices: Tensor) -> Tree:
    """Every node starts as a copy of the root; only the root has a visit."""
    discounts = torch.ones_like(values[:, :1])
    path_mask = discounts * (node_indices == 0)
    root = states, logits.softmax(1), torch.zeros_like(values), discounts, values, path_mask
    nodes = Nodes(*(field[:, None].repeat(1, len(node_indices), 1) for field in root))
    children = torch.zeros_like(nodes.priors, dtype=torch.long)
    return Tree(nodes, children, path_mask, path_mask * (values * weights).sum(1, keepdim=True))


def _compute_edge_statistics(tree: Tree) -> tuple[Tensor, Tensor]:
    """Returns (q_values, visit_counts), each (batch, nodes, actions).

    Q-values are mean utilities, min-max normalised over the tree. An unexpanded action has that of its node.
    """
    mean_utilities = tree.utility_sums / tree.visit_counts.clamp(min=1)
    mean_utilities = torch.where(tree.visit_counts > 0, mean_utilities, mean_utilities[:, :1])  # unused: the root's
    min_utility = mean_utilities.amin(1, keepdim=True)
    node_values = (mean_utilities - min_utility) / (mean_utilities.amax(1, keepdim=True) - min_utility + 1e-6)
    is_expanded = tree.children > 0
    child_indices = tree.children.flatten(1)
    return (
        torch.where(is_expanded, node_values.gather(1, child_indices).view_as(is_expanded), node_values[..., None]),
        tree.visit_counts.gather(1, child_indices).view_as(is_expanded) * is_expanded,
    )


def _select_leaf_edges(children: Tensor, best_actions: Tensor, node_indices: Tensor) -> tuple[Tensor, Tensor]:
    """Follows `best_actions` from the root by pointer doubling. Returns (nodes, actions) of the unexpanded edges."""
    successors = children.gather(2, best_actions[..., None])[..., 0]
    successors = torch.where(successors > 0, successors, node_indices)
    max_depth = len(node_indices) - 2
    for _ in range(max_depth.bit_length()):
        successors = successors.gather(1, successors)
    return successors[:, 0], best_actions.gather(1, successors[:, :1])[:, 0]
