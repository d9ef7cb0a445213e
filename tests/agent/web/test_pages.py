import html
import io
import re
from decimal import Decimal

import openpyxl
import pytest
from sqlalchemy import update

from agent.services import identity, shops
from agent.store import tables
from agent.web.app import create_app
from connectors.panel.aliases import Alias, Conflict
from tests.agent.web.clients import signed_in, submit
from tests.agent.world import ANA, SHOP
from tests.connectors.files.samples import workbook

HOME = f"/shops/{SHOP}"
HOSTILE = "=1+1\"><script>alert('ชาไทย Cà phê')</script>"


@pytest.fixture
def mali(app):
    return signed_in(app, "mali")


def crawl(client, *starts):
    """Every page that links lead to, one of each kind."""
    pages, waiting = {}, list(starts)
    while waiting:
        address = waiting.pop()
        if (kind := re.sub(r"(sku|price|before)=[^&]*", r"\1", address)) not in pages:
            answer = client.get(address, follow_redirects=True)
            assert answer.status_code == 200, (address, answer.text)
            pages[kind] = answer.text if "html" in answer.headers["content-type"] else ""
            waiting += map(html.unescape, re.findall(r'(?:href|src|data-from)="(/[^"#]*)', pages[kind]))
    return pages


def test_every_page_opens_and_keeps_names_as_text(mali, api_shop):
    shops.update_shop(api_shop.agent, SHOP, ANA, name=HOSTILE)
    api_shop.approve_best()
    api_shop.start_experiment()
    api_shop.next_day(2)
    with api_shop.agent.store.write() as db:
        for table in (tables.skus, tables.suggestions):
            db.execute(update(table).values(name=HOSTILE, category=HOSTILE))
    pages = crawl(mali, "/")
    assert len(pages) > 30 and "ชาไทย Cà phê" in pages["/queue"]
    assert not [
        kind
        for kind, text in pages.items()
        if "<script>alert" in text or "None" in re.findall(r'value="(\w+)"', text)
    ]
    for path in ("/api/suggestions/export", f"{HOME}/costs/sheet"):
        sheet = openpyxl.load_workbook(io.BytesIO(mali.get(path).content)).active
        assert {cell.data_type for row in sheet for cell in row if "alert" in str(cell.value)} == {"s"}


def test_every_page_of_an_empty_shop_opens_and_a_viewer_is_offered_no_act(empty):
    shops.create_shop(empty.agent, SHOP, ANA)
    pages = crawl(signed_in(create_app(empty.agent), "mali", "viewer"), "/")
    assert "No products yet" in pages[f"{HOME}/products"] and "Upload orders" in pages["/"]
    for text in pages.values():
        assert all(
            path.startswith(("/signout", "/account", f"{HOME}/settings"))
            for path in re.findall(r'"post" action="([^"]*)', text)
        )


def test_bulk_approval_takes_exactly_what_was_previewed(mali, api_shop):
    rises = [row for row in api_shop.queue() if row.price > row.current_price]
    preview = submit(mali, "/queue/preview?direction=up", everything="true")
    assert f"+฿{sum(row.gain for row in rises):,.0f}" in preview and not api_shop.rows(tables.writes)
    ids = re.search(r'name="ids" value="([^"]*)"', preview)[1]
    mali.post(f"/queue/{rises[0].id}", data={"verdict": "reject"})
    page = submit(mali, "/queue/decide", verdict="approve", ids=ids)
    assert f"Not approved: 1. {rises[0].sku}: It was already rejected by mali." in page
    assert {write.sku for write in api_shop.rows(tables.writes)} == {row.sku for row in rises[1:]}


def test_the_second_of_two_people_is_shown_who_decided(app, mali, api_shop):
    best, an = api_shop.queue()[0], signed_in(app, "an", "approver")
    mali.post(f"/queue/{best.id}", data={"verdict": "approve", "price": best.price})
    row = an.post(f"/queue/{best.id}", data={"verdict": "reject"}, headers={"x-in-place": "1"})
    assert "Approved by mali" in row.text and len(api_shop.rows(tables.writes)) == 1


def test_settings_are_typed_as_percentages_and_only_changes_are_stored(mali, api_shop):
    page = mali.get(f"{HOME}/settings").text.partition('id="reading"')[0].partition("<fieldset")[2]
    form = dict(re.findall(r'<input name="(\w+)" type="\w+" value="([^"]*)"', page))
    form |= {
        "currency": "THB",
        "policy": "thompson",
        "marketplace": api_shop.agent.shop(SHOP).marketplace or "",
    }
    submit(mali, f"{HOME}/settings", **form)
    assert "Nothing was changed" in submit(mali, f"{HOME}/settings", **form)
    submit(mali, f"{HOME}/settings", **form | {"max_step": "2.5", "endings": "9", "holdout": "10"})
    shop = api_shop.agent.shop(SHOP)
    assert (shop.limits.max_step, shop.limits.endings, shop.settings.holdout) == (Decimal("0.025"), (9,), 0.1)
    assert shop.state.settings["limits"].keys() == {"max_step", "endings"}
    assert mali.post(f"{HOME}/settings", data=form | {"max_step": "50"}).status_code == 400


def test_costs_vouchers_and_codes_are_edited_with_blanks_left_blank(mali, api_shop):
    sku = api_shop.queue()[0].sku
    cost = api_shop.sku(sku).cost + 1
    assert "Saved" in submit(
        mali, f"{HOME}/costs", sku=sku, cost=cost, fee="12.5", min_price="", max_price=""
    )
    assert (api_shop.sku(sku).cost, api_shop.sku(sku).own_fee_rate) == (cost, Decimal("0.125"))
    today, blank = (
        api_shop.agent.shop(SHOP).today,
        dict.fromkeys(("amount", "cap", "min_spend", "first_day"), ""),
    )
    assert "12.5% off" in submit(
        mali, f"{HOME}/vouchers", percent="12.5", last_day=today, skus=f"{sku}\r\n", **blank
    )
    assert f"{sku} counts as" in submit(
        mali, f"{HOME}/identity/merge", old=sku, into="NEW", since="", csrf_token="x"
    )


def test_a_file_from_another_system_is_read_after_naming_its_columns(empty):
    mali = signed_in(create_app(empty.agent), "mali")
    assert (
        mali.post("/add-shop", data={"name": "Nhà Xinh", "fee_rate": ""}).headers["location"]
        == "/shops/nha-xinh/files"
    )
    orders = ("files", ("pos.csv", b"No,When,Thing,Many,Each\n1,2026-01-05,A,2,10\n2,2026-01-06,A,1,10\n"))
    assert "Import " not in submit(mali, "/shops/nha-xinh/files/preview", [orders])
    names = {"order_id": "No", "date": "When", "sku": "Thing", "quantity": "Many", "unit_price": "Each"}
    submit(mali, "/shops/nha-xinh/settings/reading", status="", decimal="", **names)
    files = [orders, ("files", ("costs.csv", b"sku,cost\nA,4\n")), ("files", ("photo.xlsx", b"\xff\xd8"))]
    assert "Import 2 files" in submit(mali, "/shops/nha-xinh/files/preview", files)
    assert "Imported 2 files. Not imported: photo.xlsx" in submit(mali, "/shops/nha-xinh/files", files)


def test_a_code_that_covers_two_things_is_split_or_accepted(file_shop):
    conflict = Conflict(("X",), "X covers two things.", (Alias("X-5", code="X", variation_name="5 pack"),))
    with file_shop.agent.changing(SHOP) as (db, shop):
        shop.save(db, conflicts=identity.CONFLICTS.dump_python([conflict], mode="json"))
    mali = signed_in(create_app(file_shop.agent), "mali")
    assert "X covers two things." in mali.get(f"{HOME}/identity").text
    assert "X counts as <strong>X<" in submit(mali, f"{HOME}/identity/settle", skus="X")
    assert "X · 5 pack counts as <strong>X-5" in submit(mali, f"{HOME}/identity/settle", skus="X", fix="true")


def test_an_experiment_is_drafted_started_and_stopped(mali):
    page = submit(mali, f"{HOME}/experiments", days=28, smallest=3, largest=5, skus="")
    start = re.search(r'action="([^"]*/approve)"', page)[1]
    assert "Expected cost" in page and "Running" in submit(mali, start)
    assert "Earlier plans" in submit(mali, start.replace("approve", "stop"))


def test_a_template_comes_back_with_the_approved_price_and_nothing_else_changed(file_shop):
    mali, best, absent = (
        signed_in(create_app(file_shop.agent), "mali"),
        *(file_shop.approve_best() for _ in "ab"),
    )
    rows = [
        ["Product ID", "sku.skuId", "SpecialPrice", "SpecialPrice End", "*Price", "SellerSKU"],
        [11, 21, None, None, int(best.current_price), best.sku],
        [12, 22, None, None, 77, "UNTOUCHED"],
    ]
    wrong = mali.post(f"{HOME}/changes/export", files={"template": ("t.xlsx", workbook(notes=[["Hello"]]))})
    assert wrong.status_code == 400 and file_shop.fate(best).write_state == "pending"

    filled = mali.post(f"{HOME}/changes/export", files={"template": ("t.xlsx", workbook(template=rows))})
    rows[1][4] = best.price
    assert list(map(list, openpyxl.load_workbook(io.BytesIO(filled.content)).active.values)) == rows
    assert f"Exported 1 price. Held back {absent.sku}" in mali.get(f"{HOME}/changes").text
    assert "Now counted as live: 1 price." in submit(mali, f"{HOME}/changes/confirm")
    assert (file_shop.sku(best.sku).price, file_shop.fate(absent).write_state) == (best.price, "pending")


def test_an_unusual_cost_can_be_confirmed_from_its_product_at_once(mali, api_shop):
    best = api_shop.queue()[0]
    assert "It is right" in submit(mali, f"{HOME}/costs", sku=best.sku, cost=best.unit_cost * 2)
    assert "It is right" in mali.get(f"{HOME}/product", params={"sku": best.sku}).text
    assert "1 unusual cost." in mali.get(f"{HOME}/costs").text
    assert "unusual" not in submit(mali, f"{HOME}/costs/confirm", skus=best.sku)
