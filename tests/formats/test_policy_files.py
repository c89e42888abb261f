"""Downloaded policies, archives and exports, and the client that fetches them."""

import pickle
import subprocess
import sys

import httpx
import mo_gymnasium
import numpy as np
import onnxruntime
import pytest

import paretoboard
from paretoboard.client import RefusedError
from paretoboard.errors import InputError
from paretoboard.serialization import pack_arrays, unpack_arrays
from tests.live import LiveServer
from tests.stored import edit_network_archive

on_sqlite_only = pytest.mark.parametrize("server", ["sqlite"], indirect=True)  # for what no query affects


@pytest.fixture(scope="module")
def network_run(server):
    return server.get_shared_run("mo-mountaincarcontinuous-v0", max_steps=3_000)


def test_the_client_trains_waits_selects_and_acts(client):
    run = client.wait(client.start("deep-sea-treasure-v0", tags=["client"]))
    front = client.front(run)
    choice = client.select(run, np.array([1, 0]), at_least={"time": -5})
    assert (front.values.shape, front.ccs.sum(), front.objectives) == ((10, 2), 10, ["treasure", "time"])
    assert choice.value.tolist() == front.values[front.policy_ids.index(choice.policy_id)].tolist()
    env = mo_gymnasium.make(run.environment)
    state = None
    total = 0
    observation, _ = env.reset()
    for step in range(5):
        action, state = client.act(choice, observation, state)
        observation, reward, *_ = env.step(action)
        total += 0.99**step * reward
    assert total == pytest.approx(choice.value)
    assert client.runs("client") == [run]
    with pytest.raises(RefusedError, match="gamma: "):
        client.start("two-arms-v0", gamma=2)


@on_sqlite_only
def test_a_file_a_batch_and_single_requests_give_the_same_actions(client, network_run, tmp_path):
    choice = client.select(network_run["id"])
    observations = np.random.default_rng(0).uniform(-0.5, 0.07, (20, 2))
    policy = paretoboard.load_policy(client.download(choice, tmp_path / "policy.safetensors"))
    for weights in (None, [0.9, 0.1]):
        served = [client.act(choice, row, weights=weights)[0].tolist() for row in observations]
        assert [policy.act(row, weights=weights)[0].tolist() for row in observations] == served
        assert client.act_batch(choice, observations, weights=weights)[0].tolist() == served
    assert policy.value.tolist() == choice.value.tolist()
    session = onnxruntime.InferenceSession(client.download(choice, tmp_path / "policy.onnx"))
    assert session.run(None, {"observation": observations.astype(np.float32)})[0] == pytest.approx(
        client.act_batch(choice, observations)[0], abs=1e-5
    )
    with pytest.raises(RefusedError, match=r"observations\.1: "):
        client.act_batch(choice, [[0, 0], [0]])


@on_sqlite_only
def test_a_downloaded_mixture_achieves_its_value_without_torch_or_a_database(client, space_traders_run, tmp_path):
    choice = client.select(space_traders_run["id"], [0, 1], at_least={"success": 0.88}, mixtures=True)
    script = """if True:
        import sys, numpy, paretoboard
        policy = paretoboard.load_policy(sys.argv[1])
        assert not {"torch", "sqlalchemy"} & set(sys.modules)
        import gymnasium
        env, total = gymnasium.make(policy.environment), 0
        for seed in range(3000):
            policy.reset()
            observation, terminated = env.reset(seed=seed)[0], False
            while not terminated:
                observation, reward, terminated, *_ = env.step(policy(observation))
                total += reward / 3000
        assert numpy.allclose(total, policy.value, rtol=0.05), total
    """
    subprocess.run([sys.executable, "-c", script, client.download(choice, tmp_path / "mix")], check=True)
    with pytest.raises(RefusedError, match="only a network"):
        client.download(choice, tmp_path / "mix.onnx")


@pytest.mark.parametrize("content", [b"", pickle.dumps(print), pack_arrays({"kind": "policy", "format": 99}, {})])
def test_load_policy_rejects_other_files_and_newer_formats(tmp_path, content):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match="Paretoboard"):
        paretoboard.load_policy(tmp_path / "file")


def test_archives_open_on_another_installation_and_can_be_trained_further(server, network_run, tmp_path):
    table = server.upload("/environments", "s,a,next,p,x,y\nhere,go,end,1,1,0\nhere,rest,end,1,0,1\n", terminal="end")
    runs = [
        network_run,
        server.train_run(table["id"]),
        server.upload("/imports", "a,b,c\n1,2,x\n2,1,y\n", minimize="a"),
    ]
    with LiveServer(tmp_path) as other_server:
        for run in runs:
            file = server.download(f"/runs/{run['id']}/archive")
            assert other_server.upload("/archives", file) == run
            assert other_server.get(f"/runs/{run['id']}/front") == server.get(f"/runs/{run['id']}/front")
            duplicate = other_server.upload("/archives", file)
            assert duplicate["id"] != run["id"]
            assert [p["value"] for p in other_server.get_points(duplicate)] == [
                p["value"] for p in other_server.get_points(run)
            ]
        act_request = f"/policies/{server.get_points(network_run)[0]['policy_id']}/act", {"observation": [0.1, 0]}
        assert other_server.post(*act_request) == server.post(*act_request)
        assert other_server.post(f"/policies/{other_server.get_points(runs[1])[0]['policy_id']}/rollout")["steps"] == 1
        other_server.post(f"/runs/{network_run['id']}/continue", {"max_steps": 500})
        assert other_server.wait_for_run(network_run["id"])["steps"] > network_run["steps"]


def test_a_tampered_archive_is_rejected_or_loads_no_code(server, deep_sea_run):
    def make_tampered_archive(**fields):
        header, arrays = unpack_arrays(server.download(f"/runs/{deep_sea_run['id']}/archive"))
        return pack_arrays(header | {"run": header["run"] | fields}, arrays)

    assert "cut short" in str(server.upload("/archives", make_tampered_archive()[:-9], 422))
    assert "do not fit" in str(
        server.upload("/archives", make_tampered_archive(objectives=["a", "b", "c"], reference_point=[]), 422)
    )
    server.upload("/archives", make_tampered_archive(status="queued"), 422)
    run = server.upload("/archives", make_tampered_archive(environment="this:Env-v0"))
    assert "not in the catalogue" in str(
        server.post(f"/policies/{server.get_points(run)[0]['policy_id']}/rollout", status=422)
    )


def test_an_archive_keeps_any_argument_as_data_and_never_passes_it_to_an_environment(server):
    fields = {
        "environment_args": {"x=print('run'), y": 1, "site": "north"},
        "objectives": [" padded ", "long" * 60],
        "name": "n" * 300,
    }
    run = server.upload("/archives", edit_network_archive(**fields, units={" padded ": ""}))
    reimported = server.upload("/archives", server.download(f"/runs/{run['id']}/archive"))
    assert {field: reimported[field] for field in fields} == fields
    (error,) = server.post(f"/policies/{server.get_points(reimported)[0]['policy_id']}/rollout", status=422)["detail"]
    assert (error["loc"][0], error["msg"].split(";")[0]) == ("environment_args", "unknown")
    server.post("/runs/delete", {"run_ids": [run["id"], reimported["id"]]})


def test_an_import_at_the_limits_of_values_and_names_has_an_archive(server):
    name = "n" * 200
    run = server.upload("/imports", f"{name},{name}\n1e100,-1e100\n-1e100,1e100\n", minimize="all")
    reimported = server.upload("/archives", server.download(f"/runs/{run['id']}/archive"))
    assert reimported["objectives"] == run["objectives"] == [f"{name} (1)", f"{name} (2)"]


def test_call_returns_the_bytes_of_a_response_that_is_not_json(client, deep_sea_run):
    path = f"/runs/{deep_sea_run['id']}"
    assert client.call("GET", f"{path}/plot.png").startswith(b"\x89PNG")
    assert client.call("POST", f"{path}/report", {"utility": {"kind": "linear"}}).startswith(b"<!doctype html>")
    assert client.call("GET", f"{path}/front.csv").decode("utf-8-sig").startswith("treasure")
    assert client.call("GET", f"{path}/front.json")["total"] == 10


@pytest.mark.parametrize(("variable", "header"), [("one", "Bearer one"), (" , one ,two", "Bearer one"), ("", None)])
def test_the_client_sends_the_first_token_of_the_variable(monkeypatch, variable, header):
    def echo_authorization(_, request):
        return httpx.Response(200, json=[request.headers.get("authorization")])

    monkeypatch.setenv("PARETOBOARD_TOKEN", variable)
    monkeypatch.setattr(httpx.HTTPTransport, "handle_request", echo_authorization)
    assert paretoboard.Client().call("GET", "/runs") == [header]


def test_exports_carry_the_current_name_of_their_run_or_study(server):
    runs = [server.upload("/imports", f"a,b\n1,{b}\n", name="Before", minimize="a") for b in (2, 3)]
    study = server.post("/studies", {"run_ids": [run["id"] for run in runs], "name": "Before"})
    for path, name in [(f"/runs/{runs[0]['id']}", "Renamed"), (f"/studies/{study['id']}", "Retitled")]:
        server.get(f"{path}/front")  # caches it
        server.request("PATCH", path, {"name": name})
        table, plot = (server.http.get(f"{path}/{file}") for file in ("front.csv", "plot.svg"))
        report = server.http.post(f"{path}/report", json={"utility": {"kind": "linear"}})
        assert all(name.lower() in response.headers["content-disposition"] for response in (table, plot, report))
        assert all(name in response.text and "Before" not in response.text for response in (plot, report))
