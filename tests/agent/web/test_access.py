"""Every route against every kind of caller. A route that is missing from the table fails the first test."""

import re
import shutil

import pytest
from fastapi.routing import iter_route_contexts

from agent.services import operators, shops, suggestions
from agent.store.access import Role
from agent.web.app import create_app
from tests.agent.web.clients import script, signed_in, visitor
from tests.agent.world import ANA, SHOP, World

OTHER = "other"
LEAST_ROLE = {
    "anyone": """
        GET /healthz /metrics /openapi.json /signin /signin/{secret} /welcome/{secret}
        POST /signin /welcome/{secret}""",
    "viewer": """
        GET / /queue /queue/{id} /audit /pauses /account /reference ~ ~/products ~/product ~/changes
        GET ~/experiments ~/promotions ~/what-if ~/trust ~/ads ~/files ~/costs ~/costs/sheet ~/vouchers
        GET ~/product/history ~/rollback ~/identity ~/settings
        POST /signout /account/password /account/tokens /account/tokens/{id}/revoke
        GET /api/suggestions /api/suggestions/export /api/suggestions/{id} /api/shops /api/audit /api/pauses
        GET /api~ /api~/settings /api~/skus /api~/elasticities /api~/demand /api~/history /api~/writes
        GET /api~/rollback /api~/gate /api~/experiments /api~/rivals /api~/ads /api~/imports /api~/offers
        GET /api~/promotions/bundles /api~/promotions/vouchers /api~/promotions/sale /api~/costs/doubtful
        GET /api~/conflicts /api~/aliases
        POST /api/suggestions/preview /api~/what-if /api~/what-if/switching""",
    "approver": """
        POST /queue/preview /queue/decide /queue/{id} /pause /resume ~/pause ~/resume ~/rollback ~/mode
        POST ~/changes/export ~/changes/confirm ~/experiments ~/experiments/{id}/approve
        POST ~/experiments/{id}/stop
        POST ~/files ~/files/preview ~/files/{id}/release ~/costs ~/costs/confirm ~/vouchers ~/vouchers/end
        POST ~/identity/settle ~/identity/merge ~/identity/split ~/identity/{id}/remove
        POST /api/suggestions/approve /api/suggestions/reject /api/suggestions/{id}/approve
        POST /api/suggestions/{id}/reject /api/pause /api/resume /api~/pause /api~/resume /api~/rollback
        POST /api~/prices/export /api~/prices/confirm /api~/experiments /api~/experiments/{id}/approve
        POST /api~/experiments/{id}/stop /api~/imports /api~/imports/{id}/release /api~/costs/confirm
        POST /api~/offers /api~/aliases/merge /api~/aliases/split
        PUT /api~/mode
        PATCH /api~/costs
        DELETE /api~/offers/{id:path} /api~/aliases/{id}""",
    "admin": """
        POST ~/settings ~/settings/reading ~/files/{id}/undo /api~/imports/{id}/undo
        PATCH /api~/settings""",
    "owner": """
        GET /operators /add-shop
        POST /operators /operators/invite /operators/change /operators/remove /add-shop /api/shops""",
}
ROUTES = [
    (method, path.replace("~", "/shops/{shop}"), role)
    for role, table in LEAST_ROLE.items()
    for method, *paths in map(str.split, table.strip().splitlines())
    for path in paths
]
GUARDED = [route for route in ROUTES if route[2] != "anyone"]
RANKS = ["viewer", "approver", "admin", "owner"]


@pytest.fixture(scope="module")
def world(opened, tmp_path_factory):
    world = World(shutil.copytree(opened(True), tmp_path_factory.mktemp("access") / "data"), by_api=True)
    shops.create_shop(world.agent, OTHER, ANA, name="Another shop")
    yield world
    world.agent.store.close()


@pytest.fixture(scope="module")
def app(world):
    return create_app(world.agent)


@pytest.fixture(scope="module")
def callers(app):
    """For each rank, a browser and a script. All but the owner have one shop."""
    grants = {rank: (rank, [SHOP]) for rank in RANKS} | {"owner": ("admin", None)}
    return {
        rank: (signed_in(app, rank, *grant), script(app, f"{rank} script", *grant))
        for rank, grant in grants.items()
    }


def call(client, method, path, shop=SHOP, **options):
    address = re.sub(r"{id.*?}", "999999", path.replace("{shop}", shop))
    return client.request(method, address, **options)


def test_the_table_has_every_route(app):
    served = {
        (method, route.path)
        for route in iter_route_contexts(app.routes)
        for method in route.methods or ()
        if method != "HEAD"
    }
    assert served == {(method, path) for method, path, _ in ROUTES}


@pytest.mark.parametrize(("method", "path", "least"), GUARDED)
def test_a_route_admits_its_role_in_its_shop_and_nobody_else(app, callers, method, path, least):
    in_api = path.startswith("/api")
    anonymous = call(visitor(app), method, path, content="{not json")
    assert anonymous.status_code == (401 if in_api else 303)

    for rank in RANKS[: RANKS.index(least)]:
        for client in callers[rank][: 1 + in_api]:
            assert call(client, method, path).status_code == 403, rank
    browser, program = callers[least]
    if "{shop}" in path:
        for client in callers["admin"][: 1 + in_api]:
            assert call(client, method, path, OTHER).status_code == 403
            assert call(client, method, path, "no-such-shop").status_code == 403
    if method != "GET":
        assert call(browser, method, path, headers={"x-csrf-token": "forged"}).status_code == 403
    if not in_api:
        assert call(program, method, path).headers["location"].startswith("/signin")
    if path != "/signout":
        answer = call(program if in_api else browser, method, path)
        assert answer.status_code in (200, 201, 204, 303, 400, 404, 409, 422)
        assert not answer.headers.get("location", "").startswith("/signin")


def test_routes_across_shops_show_and_touch_only_the_operators_own(api_shop):
    shops.create_shop(api_shop.agent, OTHER, ANA)
    app, best = create_app(api_shop.agent), api_shop.queue()[0]
    operators.add(api_shop.agent, "colleague", ANA, Role.VIEWER, [SHOP])
    outsider = signed_in(app, "outsider", "admin", [OTHER])

    for path in ("/", "/queue", "/audit", "/pauses", "/api/suggestions/export?format=csv", "/api/audit"):
        text = outsider.get(path).text
        assert best.sku not in text and f"/shops/{SHOP}" not in text and "colleague" not in text, path
    for path in ("/queue", "/audit", "/api/suggestions", "/api/suggestions/export", "/api/audit"):
        assert outsider.get(path, params={"shop": SHOP}).status_code == 403
    assert [shop["id"] for shop in outsider.get("/api/shops").json()] == [OTHER]
    assert outsider.get("/api/suggestions").json()["rows"] == []
    assert outsider.post("/api/suggestions/preview", json={"ids": [best.id]}).json() == []

    for path in (f"/queue/{best.id}", f"/api/suggestions/{best.id}"):
        assert outsider.get(path).status_code == 404
    for verdict in ("approve", "reject"):
        assert outsider.post(f"/api/suggestions/{best.id}/{verdict}").status_code == 404
        assert outsider.post(f"/api/suggestions/{verdict}", json={"ids": [best.id]}).json()["done"] == []
        form = {"verdict": verdict, "price": best.price, "ids": best.id}
        assert outsider.post(f"/queue/{best.id}", data=form).status_code == 404
        for path in ("/queue/decide", "/queue/preview"):
            assert best.sku not in outsider.post(path, data=form, follow_redirects=True).text
    assert suggestions.fetch(api_shop.agent, [best.id])[0].state == "pending"

    outsider.post("/api/pause")
    assert [pause["shop"] for pause in outsider.get("/api/pauses").json()] == [OTHER]
    assert not api_shop.status.paused


def test_only_an_admin_may_close_the_loop(callers):
    browser, program = callers["approver"]
    assert browser.post(f"/shops/{SHOP}/mode", data={"mode": "closed loop"}).status_code == 403
    assert program.put(f"/api/shops/{SHOP}/mode", json={"mode": "closed loop"}).status_code == 403
    assert program.put(f"/api/shops/{SHOP}/mode", json={"mode": "advisory"}).status_code == 200
    refused = callers["admin"][1].put(f"/api/shops/{SHOP}/mode", json={"mode": "closed loop"})
    assert "not ready for closed loop" in refused.json()["detail"]


@pytest.mark.parametrize(
    ("client", "host", "headers", "rank", "status"),
    [
        ("127.0.0.1", "localhost", {}, None, 200),
        ("::1", "127.0.0.1", {}, None, 200),
        ("192.0.2.1", "localhost", {}, None, 401),
        ("127.0.0.1", "prices.example", {}, None, 401),
        ("127.0.0.1", "localhost", {"x-forwarded-for": "192.0.2.1"}, None, 401),
        ("192.0.2.1", "prices.example", {}, "admin", 403),
        ("192.0.2.1", "prices.example", {}, "owner", 200),
    ],
)
def test_metrics_need_loopback_or_a_token_for_every_shop(app, callers, client, host, headers, rank, status):
    token = {"authorization": callers[rank][1].headers["authorization"]} if rank else {}
    scraper = visitor(app, client=(client, 1), base_url=f"http://{host}", headers=headers | token)
    assert scraper.get("/metrics").status_code == status
