"""Requests at and past the documented limits."""

import json
import tracemalloc

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete

from paretoboard.analysis.indicators import compute_hypervolume
from paretoboard.api.body_limits import MAX_JSON_NODES
from paretoboard.environments.spaces import ActionCodec, ObservationCodec, describe_space
from paretoboard.errors import InputError
from paretoboard.formats.tables import json_chunks
from paretoboard.formats.tables.fronts import MAX_OBJECTIVES
from paretoboard.formats.tables.reading import read_table
from paretoboard.policies import acting
from paretoboard.policies.agent import Agent, Policy
from paretoboard.policies.mixture import Mixture
from tests.stored import run_command


def import_front(plugin_server, scale):
    values = scale * np.random.default_rng(0).random((15, MAX_OBJECTIVES))
    rows = [[f"f{index}" for index in range(MAX_OBJECTIVES)], *values.tolist()]
    return plugin_server.upload("/imports", "\n".join(",".join(map(str, row)) for row in rows), minimize="f0")


@pytest.mark.parametrize("source", ["import", "huge import", "plugin"])
def test_every_front_route_works_with_the_maximum_objective_count(plugin_server, source):
    if source == "plugin":
        run = plugin_server.train_run("wide-v0", max_steps=2_000)
    else:
        run = import_front(plugin_server, 1e100 if source == "huge import" else 1)
    run_path, weights = f"/runs/{run['id']}", [1] * len(run["objectives"])
    other_ids = [] if source == "plugin" else [import_front(plugin_server, 2)["id"]]
    study_path = "/studies/" + plugin_server.post("/studies", {"run_ids": [run["id"], *other_ids]})["id"]
    front, preference = plugin_server.get(f"{run_path}/front"), {"utility": {"kind": "linear", "weights": weights}}
    assert front["metrics"]["hypervolume"] > 0
    assert plugin_server.get(f"{run_path}/indicators")["current"]["hypervolume"] > 0
    assert plugin_server.get(f"{study_path}/comparison")["groups"][0]["figures"]["hypervolume"]["mean"] > 0
    utility_route = f"policies/{front['points'][0]['policy_id']}/utility"
    for route in ("regions", "knees", "front.csv", "front.json", "plot.svg", "archive", utility_route):
        assert plugin_server.download(f"{run_path}/{route}")
    for route, body in [
        ("select", {"utility": {"kind": "product"}, "mixtures": True}),
        ("explain", preference),
        ("question", {}),
        ("feasible", {"constraints": [{"objective": "f1", "min": 0}]}),
        ("solution-set", {"family": {"kind": "linear"}}),
        ("solution-set", {"family": {"kind": "monotonic"}, "mixtures": True}),
        ("report", preference),
    ]:
        assert plugin_server.http.post(f"{run_path}/{route}", json=body).status_code == 200, route


def test_commands_work_with_the_maximum_objective_count(plugin_server):
    run_id = import_front(plugin_server, 1)["id"]
    for arguments in (["show", run_id], ["select", run_id], ["study", "--run", run_id]):
        result = run_command(plugin_server.data_dir, *arguments)
        assert result.exit_code == 0, result.output


def test_the_hypervolume_of_32_objectives_is_estimated_closely():
    values = np.ones((2, 32))
    values[0, 0], values[1, 1] = 2, 3
    assert compute_hypervolume(values[:1], np.zeros(32)) == (pytest.approx(2), True)
    assert compute_hypervolume(values, np.zeros(32)) == (pytest.approx(2 + 3 - 1, rel=0.02), False)


def measure_peak_bytes(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_a_batch_is_processed_in_chunks_of_bounded_memory():
    class WideAgent(Agent):
        def compute_raw_actions(self, observations, conditionings, steps):
            return (observations @ self.arrays["weight"]).sum(axis=1) > 0

    spaces = ObservationCodec(describe_space(Box(-1, 1, (1,)))), ActionCodec(describe_space(Discrete(2)))
    policy = Policy(WideAgent(*spaces, {}, {"weight": np.ones((1, 8192))}), np.zeros(1))
    inputs = [acting.ActionInput([index % 2]) for index in range(2_000)]
    outputs = []

    def compute_actions():
        outputs.extend(acting.compute_actions(Mixture.parse("a"), lambda _: policy, inputs))

    assert measure_peak_bytes(compute_actions) < 2**24
    assert [output.action for output in outputs] == [0, 1] * 1_000


def test_a_body_of_too_many_arrays_is_rejected_before_it_is_parsed(plugin_server):
    body = b'{"observations": [%s[]]}' % (b"[]," * MAX_JSON_NODES)
    response = plugin_server.http.post(
        "/policies/a/act-batch", content=body, headers={"content-type": "application/json"}
    )
    assert (response.status_code, "arrays, objects and keys" in response.text) == (413, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("template", "message"),
    [
        (b"[%s[]]", "2,000,000 rows"),
        (b'{"columns": ["a"], "data": [%s[]]}', "2,000,000 rows"),
        (b"[[%s[]]]", "row 1 is"),
    ],
)
def test_a_json_file_past_the_limits_is_rejected_before_it_is_parsed(template, message):
    text = template % (b"[]," * 4_000_000)

    def read_document():
        with pytest.raises(InputError, match=message):
            read_table(text)

    assert measure_peak_bytes(read_document) < 6 * len(text)


TEXT = 'a "], \\'
OBJECTIVES = [{"name": name, "direction": "min"} for name in "ab"]


@pytest.mark.parametrize(
    "document",
    [
        [[index, 0.5, TEXT] for index in range(50)],
        [{"a": index, "b": None} | ({"late": TEXT} if index > 40 else {}) for index in range(50)],
        {"data": [[index, TEXT] for index in range(50)], "index": list(range(50)), "columns": ["a", "a"]},
        {"gamma": 0.9, "objectives": OBJECTIVES, "points": [{"value": [1, 2], "labels": {"a": TEXT}}] * 50},
    ],
)
def test_the_parsed_json_table_does_not_depend_on_the_chunk_size(document, monkeypatch):
    def read_document():
        table = read_table(json.dumps(document, indent=1).encode())
        return table.names, [column.tolist() for column in table.columns], table.metadata

    expected = read_document()
    monkeypatch.setattr(json_chunks, "CHUNK_BYTES", 97)
    assert read_document() == expected
    with pytest.raises(InputError, match="not closed"):
        read_table(json.dumps(document).encode()[:-1])
