import pytest


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b'{"observation": [NaN, 0]}', 422),
        (b'{"observation": [1, 2, 3]}', 422),
        (b'{"observation": [1%s, 0]}' % (b"0" * 400), 422),
        (b'{"observation": [0, 0], "state": {"step": -1}}', 422),
        (b'{"observation": [0, 0], "state": {"policy_id": []}}', 422),
        (b'{"observation": [0, 0], "\\ud800": 1}', 422),
        (b'{"observation": %s0%s}' % (b"[" * 100, b"]" * 100), 422),
        (b"[" * 100_000, 400),
        (b"{", 422),
        (b" " * 17 * 2**20, 413),
    ],
    ids=lambda value: str(value)[:40],
)
def test_an_invalid_json_body_is_rejected(server, deep_sea_run, body, status):
    path = f"/policies/{server.get_points(deep_sea_run)[0]['policy_id']}/act"
    assert server.http.post(path, content=body, headers={"content-type": "application/json"}).status_code == status
