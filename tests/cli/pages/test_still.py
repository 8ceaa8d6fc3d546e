"""A query about one of the server's moments keeps its answer, whatever is stored later and as the clock goes on."""

import pytest
from serving import Server

pytestmark = pytest.mark.threads


def test_later_profiles_are_left_out_even_if_they_are_older(warehouse):
    for minute in range(0, 120, 10):
        warehouse.write(f"in/{1767225600 + 60 * minute}.folded", "main;work 5\n")
    warehouse.run("ingest", "in")
    with Server(warehouse) as server:
        moment = server.get("/api/moment").json
        warehouse.ingest("main;late 7\n", "--time", "2026-01-01 00:05")
        for query in ("top", "categories", "timeline", "flame"):
            assert [server.get(f"/api/{query}", it).json["total"] for it in (moment, {})] == [60, 67]
        earlier = {**moment, "now": "2026-01-01 01:05", "from": "30m", "to": "now"}
        assert server.get("/api/top", earlier).json["profiles"] == 3
        assert "`from`" in server.get("/api/top", {**moment, "from": "soon"}, status=400).json["error"]
