import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import polars as pl
import pytest

from agent.services import planners
from agent.store import tables
from agent.web.app import LARGEST_BODY, create_app
from agent.web.fields import LARGEST_UPLOAD
from tests.agent.web.clients import script
from tests.agent.world import SHOP

HOME = f"/api/shops/{SHOP}"


@pytest.fixture
def api(app):
    return script(app, "bot")


def ok(answer):
    assert answer.is_success, answer.text
    return answer.json() if answer.content else None


def test_many_approvals_of_one_suggestion_cause_one_write(api, api_shop):
    best = ok(api.get("/api/suggestions"))["rows"][0]
    assert Decimal(best["price"]) == api_shop.queue()[0].price and isinstance(best["price"], str)
    with ThreadPoolExecutor(4) as threads:
        answers = threads.map(lambda _: api.post(f"/api/suggestions/{best['id']}/approve"), range(4))
    assert sorted(answer.status_code for answer in answers) == [200, 409, 409, 409]
    api_shop.write()
    assert api_shop.market.sent == [{best["sku"]: Decimal(best["price"])}]
    assert ok(api.get(f"/api/suggestions/{best['id']}"))["write_state"] == "live"

    restored = ok(api.post(f"{HOME}/rollback"))
    api_shop.write()
    assert [(each["sku"], each["price"]) for each in restored] == [(best["sku"], best["current_price"])]
    assert [write["purpose"] for write in ok(api.get(f"{HOME}/writes"))] == ["rollback", "price"]


def test_an_edited_price_meets_the_guard(api, api_shop):
    best = api_shop.queue()[0]
    path = f"/api/suggestions/{best.id}/approve"
    assert api.post(path, json={"price": str(best.price * 10)}).status_code == 409
    for price in ("NaN", "-1", "1e400", "1.23456"):
        assert api.post(path, json={"price": price}).status_code == 422
    assert api.post(path, json={"prise": "1"}).status_code == 422
    assert api_shop.rows(tables.writes) == []
    edited = best.current_price + 1
    assert Decimal(ok(api.post(path, json={"price": str(edited)}))["approved_price"]) == edited


def test_the_curve_agrees_with_the_suggestion_and_with_what_if(api, api_shop):
    best = api_shop.queue()[0]
    curve = ok(api.get(f"{HOME}/demand", params={"sku": best.sku}))["curve"]
    today, dearer = curve[len(curve) // 2], curve[len(curve) // 2 + 2]
    assert today["price"] == pytest.approx(float(best.current_price))
    price = f"{dearer['price']:.4f}"
    tried = ok(api.post(f"{HOME}/what-if", json={"prices": {best.sku: price}}))
    assert dearer["units"]["mean"] == pytest.approx(tried["lines"][0]["units"]["mean"], rel=1e-3)
    gain = dearer["profit"]["mean"] - today["profit"]["mean"]
    assert gain == pytest.approx(tried["gain"]["mean"], rel=0.05)


def test_planners_give_what_the_services_give(api, api_shop):
    plan = ok(api.get(f"{HOME}/promotions/sale", params={"average_discount": 0.05}))
    assert plan["gain"]["mean"] == planners.plan_sale(api_shop.agent, SHOP, 0.05).gain.mean
    bundles = ok(api.get(f"{HOME}/promotions/bundles"))
    assert [each["sku"] for each in bundles] == [o.sku for o in planners.plan_bundles(api_shop.agent, SHOP)]
    drafted = ok(api.post(f"{HOME}/experiments", json={"days": 30}))
    ok(api.post(f"{HOME}/experiments/{drafted['id']}/approve"))
    assert [each["state"] for each in ok(api.get(f"{HOME}/experiments"))] == ["running"]
    assert "Not worked out yet" in api.get(f"{HOME}/ads").json()["detail"]


def test_settings_costs_vouchers_and_aliases(api, api_shop):
    sku = api_shop.queue()[0].sku
    assert (
        ok(api.patch(f"{HOME}/settings", json={"limits": {"max_step": "0.02"}}))["limits"]["max_step"]
        == "0.02"
    )
    assert api.patch(f"{HOME}/settings", json={"actor": "someone"}).status_code == 400
    for absurd in ({"price_step": "1e400"}, {"endings": ["1e400"]}):
        assert api.patch(f"{HOME}/settings", json={"limits": absurd}).status_code == 400
    assert api.patch(f"{HOME}/costs", json={"sku": sku, "fee_rate": "0.9999999"}).status_code == 400
    cheap = str(round(api_shop.sku(sku).cost / 100, 2))
    assert ok(api.patch(f"{HOME}/costs", json={"sku": sku, "cost": cheap}))["doubt"]
    assert ok(api.post(f"{HOME}/costs/confirm", json={})) == [sku]
    assert ok(api.get(f"{HOME}/skus", params={"search": sku.lower()}))[0]["cost"] == cheap.rstrip("0")

    last_day = str(api_shop.agent.shop(SHOP).today)
    voucher = ok(api.post(f"{HOME}/offers", json={"rate": "0.1", "last_day": last_day}))
    assert ok(api.get(f"{HOME}/offers"))[0]["id"] == voucher["id"]
    ok(api.delete(f"{HOME}/offers/{voucher['id']}"))
    ok(api.post(f"{HOME}/aliases/merge", json={"old": sku, "into": "NEW"}))
    ok(api.delete(f"{HOME}/aliases/{ok(api.get(f'{HOME}/aliases'))[0]['id']}"))
    assert ok(api.get(f"{HOME}/offers")) == ok(api.get(f"{HOME}/aliases")) == []


def test_a_shop_by_file_previews_exports_and_confirms(file_shop):
    api, best = script(create_app(file_shop.agent), "bot"), file_shop.approve_best()
    file = {"file": ("C:\\fakepath\\more.csv", b"sku,cost\nNEW,5\n")}
    read = ok(api.post(f"{HOME}/imports?preview=true", files=file))
    assert (read["name"], read["rows"], len(ok(api.get(f"{HOME}/imports")))) == ("more.csv", 1, 2)
    prices = pl.read_csv(io.BytesIO(api.post(f"{HOME}/prices/export?format=csv").content))
    assert prices.select("sku", "price").rows() == [(best.sku, float(best.price))]
    assert ok(api.post(f"{HOME}/prices/confirm")) == 1
    assert "no approved price" in api.post(f"{HOME}/prices/export").json()["detail"]


def test_bodies_past_their_limits_are_refused(api):
    big = b"x" * (LARGEST_BODY + 1)
    assert api.post("/api/suggestions/approve", content=big).status_code == 413
    assert api.post(f"{HOME}/imports", files={"file": ("big.csv", big)}).status_code == 400
    declared = {"content-length": str(LARGEST_UPLOAD + 1), "content-type": "multipart/form-data; boundary=x"}
    assert api.post(f"{HOME}/imports", content=b"--x", headers=declared).status_code == 413
    for path in (
        f"/api/suggestions/{2**70}",
        f"/api/suggestions?page={2**70}",
        f"{HOME}/rollback?since=0001-01-01",
    ):
        assert api.get(path).status_code == 422


def test_the_schema_describes_every_route(api):
    paths = ok(api.get("/openapi.json"))["paths"]
    operations = [operation for methods in paths.values() for operation in methods.values()]
    assert all(each["description"] and each["security"] for each in operations)
    assert len({each["operationId"] for each in operations}) == len(operations) > 40


@pytest.mark.system
def test_the_web_process_never_imports_jax():
    code = "import sys, agent.web.app; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
