"""Requests with a slip in them do nothing, say why, and keep what was typed."""

import json
import re
from itertools import product

import pytest
from fastapi.dependencies.utils import get_flat_params
from fastapi.routing import iter_route_contexts

from agent.store import tables
from agent.store.database import StoreUnavailable
from agent.web.pages import queue
from tests.agent.web.clients import script, signed_in, submit, visitor
from tests.agent.world import SHOP

HOME = f"/shops/{SHOP}"
ODD = ["", "-1", "1e-999999", "9" * 30, "\x00", "9999-12-31"]


def test_a_slip_never_widens_an_act(app, api_shop):
    api, (live, waiting, other, *_) = script(app, "bot"), api_shop.queue()
    api.post(f"/api/suggestions/{live.id}/approve")
    api_shop.write()
    slips = [
        api.post(f"/api{HOME}/rollback", params={"sku": other.sku}),
        api.post(f"/api/suggestions/{waiting.id}/approve", params={"price": "1"}),
        api.post("/api/suggestions/approve", json={"ids": [waiting.id], "prices": {other.id: "1"}}),
        api.get("/api/suggestions", params={"max_chance_of_los": 0.05}),
        *(
            api.post(f"/api{HOME}/{act}", json={"skus": []})
            for act in ("rollback", "pause", "resume", "prices/confirm", "costs/confirm", "experiments")
        ),
    ]
    assert [answer.status_code for answer in slips] == [422] * len(slips)
    assert len(api_shop.rows(tables.writes)) == 1 and not api_shop.rows(tables.pauses)
    assert (
        "not valid JSON"
        in api.post("/api/pause", content="{", headers={"content-type": "application/json"}).text
    )


@pytest.mark.system
def test_no_odd_query_breaks_a_route(app, api_shop):
    mali, sku = signed_in(app, "mali"), api_shop.queue()[0].sku
    routes = (each for each in iter_route_contexts(app.routes) if hasattr(each, "dependant"))
    for route in (each for each in routes if "GET" in each.methods and "history" not in each.path):
        names = {field.alias for field in get_flat_params(route.dependant)} - route.param_convertors.keys()
        usual = {"sku": sku} if "sku" in names else {}
        for name, value in product(names, ODD):
            answer = mali.get(route.path.replace("{shop}", SHOP), params=usual | {name: value})
            assert answer.status_code < 500 and len(answer.content) < 100_000, (route.path, name, value)


def test_text_that_cannot_be_stored_is_refused(app, api_shop):
    api, kind = script(app, "bot"), {"content-type": "application/json"}
    body = json.dumps({"old": api_shop.queue()[0].sku, "into": "\ud800"})
    assert api.post(f"/api{HOME}/aliases/merge", content=body, headers=kind).is_client_error
    assert not api_shop.rows(tables.aliases)


def test_a_half_typed_price_stops_an_approval_and_not_a_rejection(app, api_shop):
    mali, best = signed_in(app, "mali"), api_shop.queue()[0]
    assert mali.post(f"/queue/{best.id}", data={"verdict": "approve", "price": "0"}).status_code == 400
    submit(mali, f"/queue/{best.id}", verdict="reject", price="0")
    assert api_shop.fate(best).state == "rejected"


def test_what_if_keeps_a_mistyped_row(app, api_shop):
    first, second, *_ = api_shop.queue()
    typed = {"sku": [first.sku, second.sku], "price": ["123", "0"]}
    page = signed_in(app, "mali").get(f"{HOME}/what-if", params=typed)
    assert page.is_success and 'value="123"' in page.text and "greater than 0" in page.text


def test_a_review_past_the_limit_is_refused_and_a_pause_from_one_leads_to_the_queue(app, monkeypatch):
    mali = signed_in(app, "mali")
    back = re.search(r'name="back" value="([^"]*)"', submit(mali, "/queue/preview", everything="true"))[1]
    assert "is paused" in submit(mali, "/pause", back=back)
    monkeypatch.setattr(queue, "MOST_IDS", 1)
    assert "up to 1 suggestions" in mali.post("/queue/preview", data={"everything": "true"}).text


def test_a_store_that_is_down_is_named(app, api_shop, monkeypatch):
    def refuse():
        raise StoreUnavailable("down")

    mali, scraper = signed_in(app, "mali"), visitor(app, client=("127.0.0.1", 1), base_url="http://localhost")
    monkeypatch.setattr(api_shop.agent.store, "read", refuse)
    for answer in (mali.get("/queue"), mali.get("/api/shops"), scraper.get("/metrics")):
        assert answer.status_code == 503 and "not answering" in answer.text
    assert mali.get("/healthz").json() == {"scheduler": True, "store": False}
