"""The console in real Chromium, against a real daemon."""

import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from agent.config import DaemonSettings, ServerSettings
from agent.daemon import Daemon, serving
from agent.services import operators, shops
from agent.store import tables
from agent.store.access import Role
from connectors.files.writing import write_table
from tests.agent.web.clients import PASSWORD
from tests.agent.world import ANA, SHOP, Clock, Inline, Market, plain_lines
from tests.servers import program

pytestmark = pytest.mark.system

PATIENCE = 180_000  # milliseconds: a first fit has to compile
PHONE, TABLET = {"width": 360, "height": 740}, {"width": 768, "height": 1024}


@pytest.fixture
def database():
    """SQLite alone: the tests without a browser cover both databases."""


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"))


@pytest.fixture
def page(browser):
    """Fails the test on any script error, or anything that the content security policy blocks."""
    page, faults = browser.new_page(), []
    page.set_default_timeout(PATIENCE)
    page.on("pageerror", lambda error: faults.append(error.message))
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
    page.on("dialog", lambda dialog: dialog.accept())
    yield page
    page.context.close()
    assert faults == []


@contextmanager
def command(*arguments):
    """Runs pricepilot, and gives a function that waits for a line of its output."""
    program = Path(sys.executable).with_name("pricepilot")
    with subprocess.Popen([program, *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield lambda pattern: next(
                found[0] for line in process.stdout if (found := re.search(pattern, line))
            )
        finally:
            process.terminate()


@contextmanager
def signed_in(page, world, role=Role.APPROVER):
    quick = {"server": ServerSettings(port=0), "daemon": DaemonSettings(tick_seconds=0.1)}
    world.agent.config = world.config.model_copy(update=quick)
    operators.add(world.agent, "mali", ANA, role, [SHOP])
    with serving(daemon := Daemon(world.agent, Inline())) as address:
        daemon.start()
        page.goto(address + operators.sign_in_link(world.agent, "mali"))
        yield address


def click(page, name):
    page.get_by_role("button", name=name).or_(page.get_by_role("link", name=name)).first.click()


def test_from_an_empty_installation_to_exported_prices(page, tmp_path):
    (config := tmp_path / "config.toml").write_text("[server]\nport = 0\n[daemon]\ntick_seconds = 0.2\n")
    market = Market(Clock())
    market.listings()
    lines, costs = plain_lines(market), market.costs()
    write_table(lines, orders := tmp_path / "คำสั่งซื้อ.xlsx")
    write_table(costs.tail(-1), sheet := tmp_path / "costs.csv")
    (wrong := tmp_path / "notes.csv").write_text("one,two\n1,2\n")

    with command("run", "--config", config) as output:
        page.goto(output(r"http://\S+/welcome/\S+"))
        page.get_by_label("Password").fill(PASSWORD)
        click(page, "Save and sign in")
        click(page, "Add a shop")
        page.get_by_label("Shop name").fill("ร้านชา Trà Xanh")
        page.get_by_label("Currency").select_option("THB")
        click(page, "Add the shop")

        page.locator("[type=file]").set_input_files(wrong)
        expect(page.locator("#read .bad")).to_contain_text("notes.csv")
        page.locator("[type=file]").set_input_files([orders, sheet])
        expect(page.locator("#read")).to_contain_text(f"{lines.height:,} rows")
        click(page, "Import 2 files")

        click(page, "Enter costs")
        page.get_by_label("Unit cost").fill(f"{costs['unit_cost'][0]:.2f}")
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name="Saved")).to_be_visible()
        click(page, "Done")
        click(page, "Review the queue")
        sku = page.locator(".suggestion .name").first.inner_text()
        page.get_by_role("button", name="Approve").first.click()
        click(page, "Ready to export")
        with page.expect_download() as download:
            click(page, "Download prices")
        assert pl.read_excel(Path(download.value.path()).read_bytes())["sku"].to_list() == [sku]
        click(page, "Confirm 1 price as live")
        expect(page.locator("table .badge")).to_have_text("Live")


def test_the_queue_by_keyboard_and_with_a_double_click(page, api_shop):
    first, second, third, fourth = api_shop.queue()[:4]
    with signed_in(page, api_shop):
        click(page, "Review the queue")
        page.wait_for_url("**/queue")

        def row(suggestion):
            return page.locator(f"#s{suggestion.id}")

        page.keyboard.type("ja")
        expect(row(second)).to_be_focused()
        page.keyboard.press("r")
        expect(row(third)).to_be_focused()
        page.keyboard.type(f"e{third.price * 10}\n")
        expect(row(third).get_by_role("alert")).to_be_visible()
        expect(row(third).get_by_role("spinbutton")).to_have_value(str(third.price * 10))
        expect(page.get_by_role("button", name="Review all")).to_be_disabled()
        page.keyboard.press("Escape")
        page.keyboard.type(f"e{third.current_price + 1}\n")
        expect(row(fourth)).to_be_focused()
        expect(page.get_by_role("button", name="Review all")).to_be_enabled()
        row(fourth).get_by_role("button", name="Approve").dblclick()
        expect(page.locator(".suggestion .badge")).to_have_text(["Live", "Rejected", "Live", "Live"])

    written = sorted(pair for batch in api_shop.market.sent for pair in batch.items())
    assert written == sorted(
        [(first.sku, first.price), (third.sku, third.current_price + 1), (fourth.sku, fourth.price)]
    )


def test_bulk_approval_then_rollback_on_a_phone(page, api_shop):
    before, chosen = api_shop.market.prices(), api_shop.queue()[:3]
    page.set_viewport_size(PHONE)
    with signed_in(page, api_shop):
        click(page, "Review the queue")
        for each in chosen:
            page.locator(f"#s{each.id}").get_by_role("checkbox").check()
        click(page, "Review 3 selected")
        expect(page.locator("table").first).to_contain_text(f"+฿{sum(each.gain for each in chosen):,.0f}")
        assert api_shop.rows(tables.writes) == []
        click(page, "Approve 3 prices")
        expect(page.locator(".suggestion .badge")).to_have_text(["Live"] * 3)
        assert api_shop.market.prices() == before | {each.sku: each.price for each in chosen}

        click(page, "Roll back")
        page.wait_for_url("**/pauses")
        click(page.locator("main"), "Roll back")
        click(page, "Roll back 3 prices")
        expect(page.locator("table .badge")).to_have_text(["Live"] * 6)
        assert api_shop.market.prices() == before
        click(page, "Resume")
        expect(page.get_by_role("status").first).to_have_text("Resumed.")
        click(page, "Pause")
        click(page, "Pause all shops")
        expect(page.get_by_text("is paused.")).to_be_visible()
    assert api_shop.status.paused == {"person": "Paused by mali."}


def test_a_form_names_its_mistake_by_label_and_what_if_answers_in_place(page, api_shop):
    best = api_shop.queue()[0]
    with signed_in(page, api_shop, Role.ADMIN) as address:
        page.goto(f"{address}/shops/{SHOP}/settings")
        page.get_by_label("Largest step").fill("50")
        click(page, "Save settings")
        expect(page.get_by_role("alert")).to_have_text("Largest step % is larger than Furthest in all %.")
        page.goto(f"{address}/shops/{SHOP}/product?sku={best.sku}")
        click(page, "Work it out")
        expect(page.locator("#tried")).to_contain_text(f"฿{best.price:,}")


def test_what_is_entered_before_the_script_arrives_still_counts(page, api_shop, tmp_path):
    (wrong := tmp_path / "notes.csv").write_text("one,two\n1,2\n")

    @contextmanager
    def script_held_up(address):
        held = []
        page.route("**/console.js", lambda route: held.append(route), times=1)
        page.goto(address, wait_until="commit")
        yield
        while not held:
            page.wait_for_timeout(20)
        held[0].continue_()

    with signed_in(page, api_shop) as address:
        with script_held_up(f"{address}/shops/{SHOP}/files"):
            page.locator("[type=file]").set_input_files(wrong)
        expect(page.locator("#read .bad")).to_contain_text("notes.csv")
        with script_held_up(f"{address}/queue"):
            page.get_by_role("spinbutton").first.fill("1")
        expect(page.get_by_role("button", name="Review all")).to_be_disabled()


def test_an_operator_is_refused_anothers_shop(page, api_shop):
    shops.create_shop(api_shop.agent, "other", ANA, name="Another's shop")
    with signed_in(page, api_shop, Role.ADMIN) as address:
        assert "Another" not in page.content()
        for path in ("/shops/other/products", "/queue?shop=other"):
            assert page.goto(address + path).status == 403
            expect(page.get_by_text("That shop is not one of yours")).to_be_visible()


def test_the_demo_switches_mode_and_fits_a_phone(page):
    with command("demo", "--port", "0") as output:
        link = output(r"http://\S+/signin/\S+")
        output("Ready")
        page.goto(link)
        assert {"Advisory", "Closed loop", "Drifting"} <= set(page.locator("table .badge").all_inner_texts())
        address = page.url.rstrip("/")

        page.goto(f"{address}/shops/home-goods/trust")
        click(page, "Go back to advisory")
        expect(page.locator("h2 .badge")).to_have_text("Advisory")
        click(page, "Switch to closed loop")
        expect(page.locator("h2 .badge")).to_have_text("Closed loop")
        page.goto(f"{address}/shops/beauty-bar/trust")
        expect(page.get_by_text("no longer behaving as forecast")).to_be_visible()
        expect(page.get_by_role("button", name="Switch to closed loop")).to_have_count(0)

        leaves = (
            "products changes experiments promotions what-if ads trust files costs vouchers settings rollback"
        )
        paths = ["", "queue", "audit", "operators", *(f"shops/home-goods/{leaf}" for leaf in leaves.split())]
        for path in [*paths, "shops/tea-house/product?sku=S00001"]:
            assert page.goto(f"{address}/{path}").ok
            for screen in (TABLET, PHONE):
                page.set_viewport_size(screen)
                assert page.evaluate("document.documentElement.scrollWidth") <= screen["width"], path
        expect(page.locator("#history .legend").first).to_contain_text("Experiment")
