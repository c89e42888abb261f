import json

import pytest

from tests.stored import run_command

FRONT = b"cost,wear,speed\n1,2,3\n2,1,3\n"
TABLE = b"state,action,next_state,probability,a,b\nx,go,z,1,1,0\ny,go,z,1,0,1\n"


def test_repeated_list_fields_of_a_form_are_joined(server):
    fields = {"objectives": ["cost", "wear"], "minimize": ["cost", "wear"]}
    run = server.upload("/imports", FRONT, **fields)
    objectives = server.get(f"/runs/{run['id']}/front")["objectives"]
    assert [(objective["name"], objective["direction"]) for objective in objectives] == [
        ("cost", "min"),
        ("wear", "min"),
    ]
    preview = server.upload("/imports/preview", FRONT, 200, **fields)
    assert [column["minimize"] for column in preview["columns"]] == [True, True, False]
    assert "starts in x or y" in server.upload("/environments", TABLE, start=["x", "y"], terminal="z")["description"]


@pytest.mark.parametrize("path", ["/imports", "/imports/preview", "/environments", "/archives"])
def test_a_repeated_scalar_field_or_file_is_rejected(server, path):
    assert server.upload(path, FRONT, 422, gamma=["0.9", "1"])["detail"][0]["loc"] == ["gamma"]
    response = server.http.post(path, files=[("file", ("a.csv", FRONT)), ("file", ("b.csv", FRONT))])
    assert response.json()["detail"][0]["msg"] == "expected one value, but got 2"


def test_a_repeated_query_parameter_is_rejected_unless_it_is_a_list(server):
    assert server.get("/runs?status=failed&status=succeeded", 422)["detail"][0]["loc"] == ["status"]
    assert server.get("/runs?tag=unused&tag=other")["total"] == 0


def test_repeated_list_options_are_joined_and_a_repeated_scalar_option_is_rejected(server, tmp_path):
    (path := tmp_path / "front.csv").write_bytes(FRONT)
    arguments = ["import", path, "--json"]
    result = run_command(server.data_dir, *arguments, "--minimize", "cost", "--minimize", "wear")
    objectives = server.get(f"/runs/{json.loads(result.stdout)['id']}/front")["objectives"]
    assert [objective["direction"] for objective in objectives] == ["min", "min", "max"]
    result = run_command(server.data_dir, *arguments, "--gamma", "0.9", "--gamma=1")
    assert (result.exit_code, "expected one value" in result.output) == (2, True)
