"""Authentication, roles and cross-origin protection."""

import pkgutil
import subprocess
from contextlib import ExitStack
from importlib import import_module

import httpx
import pytest
from fastapi import FastAPI

from paretoboard.api import routes
from paretoboard.api.roles import DECLARED_ROLES, find_required_role
from paretoboard.api.routes.runs import MAX_STREAMS
from paretoboard.api.tokens import MAX_GUESSES
from tests.live import ENDLESS_RUN_REQUEST, FULL_TOKEN, READ_TOKEN, SHORT_FULL_TOKEN, LiveServer, wait_until

READER_HEADERS = {"authorization": f"Bearer {READ_TOKEN}"}


@pytest.fixture
def anonymous_client(plugin_server):
    """An HTTP client without credentials."""
    with httpx.Client(base_url=plugin_server.url, trust_env=False, limits=httpx.Limits(), timeout=60) as client:
        yield client


def list_operations(live):
    paths = live.get_openapi_schema()["paths"]
    return [
        (method.upper(), path, operation["operationId"])
        for path, methods in paths.items()
        for method, operation in methods.items()
    ]


def test_every_route_but_health_and_session_requires_a_token(plugin_server, anonymous_client):
    status_codes = {
        path: anonymous_client.request(method, path).status_code for method, path, _ in list_operations(plugin_server)
    }
    assert {path for path, status in status_codes.items() if status != 401} == {"/api/health", "/api/session"}
    assert any(path.endswith("/events") for path in status_codes)
    for headers in ({"authorization": "Bearer"}, {"authorization": "Bearer wrong"}, {"cookie": "paretoboard_token="}):
        assert anonymous_client.get("/api/runs", headers=headers).status_code == 401
    assert anonymous_client.get("/static/%2e%2e/pyproject.toml").status_code == 404


def test_the_read_role_may_query_and_act_but_not_write(plugin_server, anonymous_client):
    allowed = {
        name.removesuffix("_of_study")
        for method, path, name in list_operations(plugin_server)
        if method != "GET" and anonymous_client.request(method, path, headers=READER_HEADERS).status_code in (204, 422)
    }
    read_only_queries = {
        "select",
        "explain",
        "get_feasible",
        "get_feasible_knees",
        "next_question",
        "get_solution_set",
        "export_report",
        "solve_equilibrium",
    }
    assert allowed == read_only_queries | {
        "act",
        "act_in_batch",
        "act_by_choice",
        "roll_out",
        "start_session",
        "end_session",
    }
    policy_id = plugin_server.get_points(plugin_server.get_shared_run("two-arms-v0"))[0]["policy_id"]
    assert (
        anonymous_client.post(f"/api/policies/{policy_id}/act", json={"observation": 0}, headers=READER_HEADERS).json()[
            "action"
        ]
        == 1
    )


def test_every_route_declares_its_role_and_the_default_is_full():
    for module in pkgutil.iter_modules(routes.__path__):
        for route in import_module(f"{routes.__name__}.{module.name}").router.routes:
            assert route.endpoint in DECLARED_ROLES, route.name
    app = FastAPI()
    app.get("/api/undeclared")(lambda: None)
    assert find_required_role(app, {"type": "http", "method": "GET", "path": "/api/undeclared"}) == "full"


def test_the_read_role_may_call_every_get_route(plugin_server, anonymous_client):
    paths = [path for method, path, _ in list_operations(plugin_server) if method == "GET"]
    assert not [path for path in paths if anonymous_client.get(path, headers=READER_HEADERS).status_code in (401, 403)]


def test_an_equilibrium_request_with_the_read_role_stores_no_policy(plugin_server, anonymous_client):
    table = "state,action,next_state,probability,a,b,c,d,e\nx,left,x,1,1,0,1,0,1\nx,right,x,1,0,1,0,1,0\n"
    run = plugin_server.train_run(
        plugin_server.upload("/environments", table)["id"], algorithm="voting", max_steps=2_000
    )
    path, request = f"/runs/{run['id']}/equilibrium", {"sources": [0, 1, 3]}
    assert anonymous_client.post(f"/api{path}", json=request, headers=READER_HEADERS).status_code == 403
    assert plugin_server.get(f"/runs/{run['id']}")["revision"] == run["revision"]
    equilibrium = plugin_server.post(path, request)
    assert anonymous_client.post(f"/api{path}", json=request, headers=READER_HEADERS).json() == equilibrium


def test_a_browser_signs_in_by_form_or_by_link_and_out_again(plugin_server, anonymous_client):
    assert anonymous_client.post("/api/session", json={"token": "wrong"}).status_code == 401
    cookie = anonymous_client.post("/api/session", json={"token": READ_TOKEN}).headers["set-cookie"]
    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert anonymous_client.get("/api/session").json() == {"role": "read", "guarded": True}
    anonymous_client.delete("/api/session")
    assert anonymous_client.get("/api/runs").status_code == 401
    assert anonymous_client.get(f"/?token={SHORT_FULL_TOKEN}", follow_redirects=True).url.query == b""
    assert anonymous_client.get("/api/session").json()["role"] == "full"


@pytest.mark.parametrize(
    "headers", [{"origin": "http://other.example"}, {"origin": "null"}, {"sec-fetch-site": "cross-site"}]
)
def test_a_cross_site_request_is_rejected_even_with_a_valid_token(plugin_server, headers):
    assert plugin_server.http.get("/runs", headers=headers).status_code == 403


@pytest.mark.parametrize(
    ("host", "status"), [("other.example", 403), ("localhost.other.example", 403), ("localhost:1", 200)]
)
def test_without_tokens_only_a_loopback_host_header_is_accepted(sqlite_server, host, status):
    assert sqlite_server.http.get("/runs", headers={"host": host}).status_code == status


def test_every_response_has_the_content_security_policy(anonymous_client):
    for path in ("/", "/static/index.html", "/api/health", "/api/runs"):
        assert "default-src 'self'" in anonymous_client.get(path).headers["content-security-policy"]


def test_a_token_is_generated_and_printed_for_a_non_loopback_host(tmp_path):
    live = LiveServer(tmp_path, "--host", "127.0.0.2", "--workers", "0")  # local, but not a trusted address
    with subprocess.Popen(
        live.command, env=live.environment | {"PYTHONUNBUFFERED": "1"}, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            url, token = process.stdout.readline().split()[3].split("?token=")
            status_codes = [
                httpx.get(f"{url}api/runs", headers=headers, trust_env=False, timeout=60).status_code
                for headers in ({}, {"authorization": f"Bearer {token}"})
            ]
            assert status_codes == [401, 200]
        finally:
            process.terminate()


def test_streams_past_the_limit_are_rejected_until_one_closes(plugin_server, anonymous_client):
    blocking_run_id = plugin_server.start_run(**ENDLESS_RUN_REQUEST)
    path = f"/api/runs/{plugin_server.start_run('two-arms-v0')}/events"
    with ExitStack() as streams:
        responses = [
            streams.enter_context(anonymous_client.stream("GET", path, headers=READER_HEADERS))
            for _ in range(MAX_STREAMS + 1)
        ]
        assert [response.status_code for response in responses] == [200] * MAX_STREAMS + [429]
    plugin_server.post(f"/runs/{blocking_run_id}/cancel")
    assert wait_until(lambda: anonymous_client.get(path, headers=READER_HEADERS).is_success)


def test_the_rate_limit_on_wrong_tokens_blocks_short_tokens_but_not_long_ones(plugin_server, anonymous_client):
    """Last in this file, since it locks short tokens out for a minute."""

    def get_status_code(token):
        return anonymous_client.get("/api/runs", headers={"authorization": f"Bearer {token}"}).status_code

    assert {get_status_code("outdated") for _ in range(MAX_GUESSES + 1)} == {401}
    assert [get_status_code(number) for number in range(MAX_GUESSES)][-1] == 429
    assert (get_status_code(SHORT_FULL_TOKEN), get_status_code(FULL_TOKEN)) == (429, 200)
    assert anonymous_client.post("/api/session", json={"token": SHORT_FULL_TOKEN}).status_code == 429
    assert anonymous_client.get(f"/?token={SHORT_FULL_TOKEN}").status_code == 429
