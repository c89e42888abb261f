"""Requests that are derived from the OpenAPI schema. They run on PostgreSQL, the stricter of the two databases."""

import json

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.live import ENDLESS_PLUGIN_VARIABLES, ENDLESS_RUN_REQUEST, FULL_TOKEN, LiveServer
from tests.stored import NETWORK_ARCHIVE

TABLE = "state,action,next_state,probability,a,b\nx,left,x,1,1,0\nx,right,x,1,0,1\n"
FRONT = "cost,speed\n1,2\n2,1\n"


@pytest.fixture(scope="module")
def live(tmp_path_factory, postgres):
    variables = {"PARETOBOARD_DATABASE_URL": postgres.new_database(), "PARETOBOARD_TOKEN": FULL_TOKEN}
    with LiveServer(tmp_path_factory.mktemp("data"), "--workers", "1", **variables, **ENDLESS_PLUGIN_VARIABLES) as live:
        live.http.headers["authorization"] = f"Bearer {FULL_TOKEN}"
        yield live


@pytest.fixture(scope="module")
def trained_runs(live):
    """Afterwards an endless run occupies the only worker slot, so that the runs which tests queue cost no CPU time."""
    runs = {
        "voting": live.train_run(live.upload("/environments", TABLE)["id"], algorithm="voting", max_steps=2_000),
        "stochastic": live.train_run("space-traders-v0", max_steps=2_000),
    }
    live.wait_for_run(live.start_run(**ENDLESS_RUN_REQUEST), lambda run: run["status"] == "running")
    return runs


def restore_network_run(live):
    return live.upload("/archives", NETWORK_ARCHIVE.read_bytes())


def create_path_parameters(live, run):
    policy_id = live.get_points(run)[0]["policy_id"]
    return {
        "run_id": run["id"],
        "policy_id": policy_id,
        "study_id": live.post("/studies", {"run_ids": [run["id"]]})["id"],
        "choice_id": live.post("/choices", {"name": run["id"], "policy_id": policy_id})["id"],
    }


def list_operations(schema, media_type):
    """Returns (method, path, operation) of the operations whose body has `media_type`, or no body if that is None."""
    return [
        (method, path, operation)
        for path, operations in schema["paths"].items()
        for method, operation in operations.items()
        if media_type in operation.get("requestBody", {}).get("content", [None])
    ]


def test_the_schema_declares_its_tags_and_the_bearer_token(live):
    schema = live.get_openapi_schema()
    assert schema["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
    used_tags = {operation["tags"][0] for operations in schema["paths"].values() for operation in operations.values()}
    assert used_tags <= {tag["name"] for tag in schema["tags"]}


def test_every_json_request_has_examples_and_each_is_accepted(live, trained_runs):
    default_parameters = create_path_parameters(live, restore_network_run(live))
    run_ids_by_operation = {  # of operations that need another kind of run, or that would modify the default one
        "solve_equilibrium": trained_runs["voting"]["id"],
        "continue_run": restore_network_run(live)["id"],
        "delete_several_runs": restore_network_run(live)["id"],
    }
    request_count = 0
    for method, path, operation in list_operations(live.get_openapi_schema(), "application/json"):
        run_id = run_ids_by_operation.get(operation["operationId"], default_parameters["run_id"])
        parameters = default_parameters | {"run_id": run_id}
        for example in operation["requestBody"]["content"]["application/json"]["examples"].values():
            body = json.dumps(example["value"])
            for name, value in (parameters | {"token": FULL_TOKEN}).items():
                body = body.replace(name.upper(), value)
            response = live.http.request(method, live.url + path.format(**parameters), json=json.loads(body))
            assert response.is_success, (path, response.text)
            request_count += 1
    assert request_count > 30


def test_every_upload_route_and_every_route_without_a_body_succeeds(live, trained_runs):
    schema = live.get_openapi_schema()
    upload_paths = {path for _, path, _ in list_operations(schema, "multipart/form-data")}
    assert upload_paths == {"/api/imports/preview", "/api/imports", "/api/environments", "/api/archives"}
    live.upload("/imports/preview", FRONT, 200)
    live.upload("/imports", FRONT)
    parameters = create_path_parameters(live, restore_network_run(live))
    parameters["environment_id"] = live.upload("/environments", TABLE.replace("left", "up"))["id"]

    def get_priority(entry):
        """Deletions go last, and that of the run after that of the choice which protects it."""
        method, _, operation = entry
        return method == "delete", operation["operationId"] == "delete_run"

    for method, path, operation in sorted(list_operations(schema, None), key=get_priority):
        request_parameters = parameters | {"kind": "svg" if "plot" in path else "csv"}
        if operation["operationId"] == "cancel_run":
            request_parameters["run_id"] = live.start_run("two-arms-v0")
        response = live.http.request(method, live.url + path.format(**request_parameters))
        assert response.is_success, (method, path, response.text)


def test_no_request_that_the_schema_allows_gives_a_server_error(live, trained_runs):
    run = trained_runs["stochastic"]
    existing_ids = create_path_parameters(live, run)
    schema = live.get_openapi_schema()
    del schema["security"]  # or each request would carry a generated token
    operations = [result.ok() for result in schemathesis.openapi.from_dict(schema).get_all_operations()]
    # The event stream ends only while the run is finished, and `continue` queues it again.
    operations.sort(key=lambda operation: {"get": 0, "delete": 2}.get(operation.method.lower(), 1))
    status_codes = []

    def send_request(data, operation):
        case = data.draw(operation.as_strategy())
        if data.draw(st.integers(0, 4)) < 4:
            case.path_parameters = {name: existing_ids.get(name, value) for name, value in case.path_parameters.items()}
            if isinstance(case.body, dict) and "environment" in case.body:
                case.body["environment"] = run["environment"]
        response = case.call(base_url=live.url, headers={"authorization": f"Bearer {FULL_TOKEN}"})
        status_codes.append(response.status_code)
        assert response.status_code < 500

    for operation in operations:
        is_expensive = "plot" in operation.path or "report" in operation.path

        @settings(max_examples=2 if is_expensive else 5, suppress_health_check=list(HealthCheck))
        @given(st.data(), st.just(operation))
        def fuzz_operation(data, operation):
            send_request(data, operation)

        fuzz_operation()
    assert status_codes.count(200) > 50
