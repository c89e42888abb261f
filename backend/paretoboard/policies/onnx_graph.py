"""Export of a neural policy to ONNX."""

import copy
import json
import logging
import warnings

import numpy as np
import torch
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from onnxscript import optimizer
from torch import Tensor, nn

from paretoboard.environments.spaces import MAX_FLOAT32_INTEGER
from paretoboard.errors import ConflictError
from paretoboard.policies.neural import NeuralAgent, ReturnConditionedAgent
from paretoboard.policies.saved import SavedPolicy

OPSET_VERSION = 18  # the exporter's native version; any other costs a conversion pass
MAX_ROUNDING_ERROR = 1e-3  # of an input in float32, in standard deviations
EXAMPLE_BATCH_SIZE = 2  # torch.export would treat a size of 1 as a constant

logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it warns on each export that torchvision is not installed


def requires_float64_input(agent: NeuralAgent) -> bool:
    """Whether rounding its training observations to float32 would change the network's input features."""
    if agent.observations.dtype == np.float32:
        return False
    features = agent.model.features
    rounding_error = np.spacing(features.mean.abs().float().numpy())
    std = features.variance.sqrt().numpy()
    is_varying = std > 1e-4  # a constant column rounds as its mean does
    has_large_categories = bool((features.categories.abs() > MAX_FLOAT32_INTEGER).any())
    return has_large_categories or bool((is_varying & (rounding_error > MAX_ROUNDING_ERROR * std)).any())


class PolicyGraph(nn.Module):
    """Maps flat observations to environment actions, with the normalisation and the conditioning built in."""

    conditioning: Tensor
    action_table: Tensor  # discrete: the action of each index; continuous: rows (midpoint, half_range, low, high)

    def __init__(self, agent: NeuralAgent, conditioning: np.ndarray) -> None:
        super().__init__()
        self.model = copy.deepcopy(agent.model).float().requires_grad_(False)
        self.actions = actions = agent.actions
        input_dtype = torch.float64 if requires_float64_input(agent) else torch.float32
        self.model.features.mean = agent.model.features.mean.to(input_dtype)
        self.model.features.categories = agent.model.features.categories.to(input_dtype)
        self.output_names = ["action", "next_memory"] if agent.memory_size else ["action"]
        self.input_names = list(make_example_inputs(agent))
        is_conditioned = self.model.objective_count > 1
        self.register_buffer("conditioning", torch.tensor(conditioning if is_conditioned else [1.0]).float())
        if actions.discrete:
            action_table = torch.tensor(np.array(actions.discrete_actions)).long()
        else:
            action_table = torch.tensor(np.array([actions.midpoint, actions.half_range, actions.low, actions.high]))
            action_table = action_table.float()
        self.register_buffer("action_table", action_table)

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        inputs = dict(zip(self.input_names, tensors, strict=True))
        observations = inputs["observation"]
        zeros = torch.zeros_like(observations[:, :1], dtype=torch.float32)
        raw_actions, next_memory = self.model.compute_step(
            observations,
            inputs.get("return", zeros + self.conditioning),
            inputs.get("step", zeros[:, 0]),
            inputs.get("memory", zeros),
        )
        return (self._decode_actions(raw_actions, observations), next_memory)[: len(self.output_names)]

    def _decode_actions(self, raw_actions: Tensor, observations: Tensor) -> Tensor:
        if not self.actions.discrete:
            midpoint, half_range, low, high = self.action_table
            actions = torch.minimum(torch.maximum(midpoint + half_range * raw_actions, low), high)
            return actions.reshape(-1, *self.actions.shape)
        if action_remap := self.actions.description.get("stand_ins"):
            states = observations[:, 0].long()
            raw_actions = torch.tensor(action_remap).flatten()[states * self.actions.size + raw_actions]
        return self.action_table[raw_actions]


def make_example_inputs(agent: NeuralAgent) -> dict[str, Tensor]:
    """Returns a tensor of the right shape and dtype for each input of the graph, by name."""
    observation_dtype = torch.float64 if requires_float64_input(agent) else torch.float32
    inputs = {"observation": torch.zeros(EXAMPLE_BATCH_SIZE, agent.observations.size, dtype=observation_dtype)}
    if agent.reads_return or isinstance(agent, ReturnConditionedAgent):
        inputs["step"] = torch.zeros(EXAMPLE_BATCH_SIZE, dtype=torch.long)
    if agent.reads_return:
        inputs["return"] = torch.zeros(EXAMPLE_BATCH_SIZE, agent.model.objective_count)
    if agent.memory_size:
        inputs["memory"] = torch.zeros(EXAMPLE_BATCH_SIZE, agent.memory_size)
    return inputs


def export_onnx(policy_file: bytes) -> bytes:
    saved = SavedPolicy(policy_file)
    policy, *other_policies = saved.policies.values()
    agent = policy.agent
    if other_policies or not isinstance(agent, NeuralAgent):
        cause = (
            "a mixture; export each of its policies"
            if other_policies
            else "a table; download it, and open it with load_policy"
        )
        raise ConflictError("policy_id", f"only a network exports to ONNX, and this is {cause}")
    graph = PolicyGraph(agent, policy.conditioning).eval()
    example_inputs = list(make_example_inputs(agent).values())
    # The exporter warns about torch's own deprecations, and about inputs that share the batch axis.
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            graph,
            (example_inputs,),
            dynamo=True,
            opset_version=OPSET_VERSION,
            input_names=graph.input_names,
            output_names=graph.output_names,
            dynamic_shapes=([{0: torch.export.Dim("batch")}] * len(example_inputs),),
            optimize=False,  # runtimes fuse operators themselves; the passes that matter follow
            verbose=False,
        )
    assert program is not None
    model = program.model
    optimizer.inline(model)
    optimizer.fold_constants(model)  # or ONNX Runtime logs warnings about CastLike nodes when it loads the graph
    optimizer.remove_unused_nodes(model)  # and the parameters that only training uses
    ClearMetadataAndDocStringPass()(model)  # the nodes' stack traces contain this machine's paths
    metadata = saved.metadata | {"observation": agent.observations.description}
    model.metadata_props.update({name: json.dumps(value) for name, value in metadata.items()})
    return program.model_proto.SerializeToString()
