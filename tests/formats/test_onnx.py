import json

import numpy as np
import onnx
import onnxruntime
import pytest

from paretoboard.policies.onnx_graph import export_onnx
from tests.toys import (
    ContinuousBandit,
    Corridor,
    DictCorridor,
    ImageBandit,
    RandomFirstReward,
    dump_entry,
    make_toy_task,
    train_on_task,
)

pytestmark = pytest.mark.slow
BATCH_SIZE = 50


@pytest.mark.parametrize(
    ("env_class", "algorithm", "settings", "extra_inputs"),
    [
        (DictCorridor, "conditioned-dqn", {}, []),
        (Corridor, "rainbow", {}, []),
        (Corridor, "pcn", {}, ["step"]),
        (ImageBandit, "conditioned-ppo", {}, []),
        (ContinuousBandit, "a2c", {}, []),
        (RandomFirstReward, "reinforce", {"utility": "min(a, b)"}, ["step", "return"]),
        (Corridor, "dreamer", {"updates_per_step": 0.1}, ["memory"]),
        (ContinuousBandit, "dreamer", {"updates_per_step": 0.1}, ["memory"]),
        (Corridor, "muzero", {"updates_per_step": 0.2}, []),
    ],
)
def test_the_graph_has_the_documented_interface_and_the_policys_actions(
    env_class, algorithm, settings, extra_inputs, capfd
):
    task = make_toy_task(env_class, deterministic=True)  # only to shorten the evaluation, whose values are not used
    entry = train_on_task(task, algorithm, 100, hidden_layers=[16], **settings).archive.entries[-1]
    agent = entry.checkpoint.agent

    graph = export_onnx(dump_entry(entry))

    assert b".py" not in graph  # no stack traces
    onnx.checker.check_model(graph)
    session = onnxruntime.InferenceSession(graph)
    assert capfd.readouterr() == ("", "")  # from the exporter, and from loading the graph
    assert [node.name for node in session.get_inputs()] == ["observation", *extra_inputs]
    assert [node.name for node in session.get_outputs()] == ["action", *["next_memory"] * (algorithm == "dreamer")]
    assert {node.shape[0] for node in [*session.get_inputs(), *session.get_outputs()]} == {"batch"}
    metadata = {name: json.loads(value) for name, value in session.get_modelmeta().custom_metadata_map.items()}
    assert metadata["observation"] == agent.observations.description
    assert metadata["value"] == entry.evaluation.value.tolist()

    rng = np.random.default_rng(0)
    space = agent.observations
    inputs = {
        "observation": rng.uniform(space.low, space.high, (BATCH_SIZE, space.size)).round().astype(np.float32),
        "step": rng.integers(5, size=BATCH_SIZE),
        "return": rng.random((BATCH_SIZE, 2), dtype=np.float32),
        "memory": rng.uniform(-1, 1, (BATCH_SIZE, agent.memory_size)).astype(np.float32),
    }
    conditionings = inputs["return"] if agent.reads_return else np.tile(entry.conditioning, (BATCH_SIZE, 1))
    expected_actions, expected_memory = agent.select_actions(
        inputs["observation"], conditionings.astype(float), inputs["step"], inputs["memory"].astype(float)
    )
    for size in (BATCH_SIZE, 1):
        actions, *memory = session.run(None, {name: inputs[name][:size] for name in ["observation", *extra_inputs]})
        assert actions.dtype == (np.int64 if agent.actions.discrete else np.float32)
        assert actions == pytest.approx(np.array(expected_actions[:size]), abs=1e-5)
        assert np.reshape(memory, (size, agent.memory_size)) == pytest.approx(expected_memory[:size], abs=1e-5)
