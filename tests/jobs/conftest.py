from tests.live import server_on_each_database as server  # noqa: F401
