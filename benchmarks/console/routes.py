"""Every route, in an order in which each has real work to do. A route that is left out fails the run."""

import re
from pathlib import Path
from typing import Any

import polars as pl
from sqlalchemy import insert, select, update

from agent.context import Agent
from agent.services import experiments, identity, import_log, imports, operators, suggestions, tokens
from agent.services.suggestions import Filter
from agent.store import tables as t
from agent.store.database import among
from benchmarks.console.made_up import ACTOR
from benchmarks.console.stopwatch import Stopwatch, Timing
from benchmarks.console.stores import COSTS, ORDERS, SHOP, console, open_store, upload
from connectors.files.writing import table_bytes
from connectors.panel.aliases import Conflict

PASSWORD = "mango sticky rice"
READS = """
/healthz /metrics /openapi.json /signin /account /operators /reference /add-shop
/ /pauses /audit /audit?sku={sku} /api/shops /api/pauses /api/audit /api/audit?shop={shop}
/queue /queue?search={sku} /queue?category=none /queue?state=approved /queue?state=void&shop={shop}
/queue/{id} /api/suggestions /api/suggestions?size=1000 /api/suggestions/{id}
/api/suggestions/export /api/suggestions/export?format=csv
~ ~/products ~/products?search={sku} ~/product?sku={sku} ~/product/history?sku={sku} ~/changes ~/rollback
~/experiments ~/promotions ~/promotions?plan=vouchers ~/promotions?plan=sale&discount=5
~/what-if?sku={sku}&price={price} ~/ads ~/trust ~/files ~/costs ~/costs/sheet ~/vouchers ~/identity ~/settings
/api~ /api~/settings /api~/skus?limit=10000 /api~/elasticities /api~/demand?sku={sku} /api~/history?sku={sku}
/api~/writes /api~/rollback /api~/gate /api~/experiments /api~/rivals?sku={sku} /api~/ads /api~/imports
/api~/promotions/bundles /api~/promotions/vouchers /api~/promotions/sale?average_discount=0.05
/api~/costs/doubtful /api~/offers /api~/conflicts /api~/aliases
"""


def time_routes(folder: Path) -> dict[str, Timing]:
    agent = open_store(folder)
    with console(agent) as (_, browser):
        watch = Stopwatch(agent, browser)
        _bulk(watch)  # first, so that the rest meet a long history
        best = suggestions.queue(agent, Filter([SHOP]), size=1).rows[0]
        watch.values |= {"sku": best.sku, "price": best.price, "id": best.id}
        _reads(watch)
        for journey in (_single_decisions, _prices, _experiments, _settings, _codes):
            journey(watch)
        _files(watch, folder)
        _accounts(watch)
        if missing := watch.untimed():
            raise SystemExit(f"These routes are not timed: {', '.join(missing)}")
    return watch.timings


def offer_again(agent: Agent, ids: list[int]) -> list[int]:
    """Copies of decided suggestions, as the next day would bring them."""
    copied = [c for c in t.suggestions.c if c.name not in ("id", "decided_at", "decided_by", "note")]
    with agent.store.write() as db:
        db.execute(update(t.writes).filter_by(state=t.WriteState.PENDING).values(state=t.WriteState.VOID))
        decided = select(*copied).where(among(db, t.suggestions.c.id, ids))
        db.execute(insert(t.suggestions).from_select(copied, decided))
        db.execute(update(t.suggestions).filter_by(decided_at=None).values(state=t.SuggestionState.PENDING))
    return suggestions.matching(agent, Filter())


def _bulk(watch: Stopwatch) -> None:
    ids = suggestions.matching(watch.agent, Filter())
    watch.read("POST /queue/preview", "all", data={"everything": "true"})
    watch.read("POST /api/suggestions/preview", "all", json={"ids": ids})
    for verdict in ("approve", "reject"):
        outcome = watch.act(f"POST /api/suggestions/{verdict}", "all", json={"ids": ids}).json()
        if outcome["refused"]:
            raise RuntimeError(f"Refused: {next(iter(outcome['refused'].values()))}")
        ids = offer_again(watch.agent, ids)
    watch.act("POST /queue/decide", "reject all", data={"verdict": "reject", "ids": " ".join(map(str, ids))})
    offer_again(watch.agent, ids)


def _reads(watch: Stopwatch) -> None:
    for path in READS.split():
        watch.read(f"GET {path}")
    tried = {"prices": {watch.values["sku"]: str(watch.values["price"])}}
    watch.read("POST /api~/what-if", json=tried)
    watch.read("POST /api~/what-if/switching", json=tried)


def _single_decisions(watch: Stopwatch) -> None:
    """The last of the shop's queue, with the rest approved and not yet exported."""
    first, second, third = suggestions.queue(watch.agent, Filter([SHOP]), size=3).rows
    suggestions.approve(watch.agent, suggestions.matching(watch.agent, Filter([SHOP]))[3:], ACTOR)
    watch.act("POST /api/suggestions/{id}/approve", id=first.id)
    watch.act("POST /api/suggestions/{id}/reject", id=second.id)
    watch.act("POST /queue/{id}", "approve", third.id, data={"verdict": "approve", "price": str(third.price)})


def _prices(watch: Stopwatch) -> None:
    """The approved prices go live by file, and are rolled back."""
    template = {"template": ("template.xlsx", _template(watch.agent))}
    watch.act("POST /api~/prices/export")
    watch.act("POST ~/changes/export", "into a template", files=template)
    watch.act("POST /api~/prices/confirm")
    watch.act("POST /api~/rollback")
    watch.act("POST ~/rollback")
    watch.act("POST ~/changes/export")
    watch.act("POST ~/changes/confirm")
    for prefix in ("/api", ""):
        for route in ("~/pause", "~/resume", "/pause", "/resume"):
            watch.act(f"POST {prefix}{route}")
    watch.act("PUT /api~/mode", json={"mode": "advisory"})
    watch.act("POST ~/mode", data={"mode": "advisory"})


def _template(agent: Agent) -> bytes:
    """Lazada's bulk-edit download of the whole shop."""
    with agent.store.read() as db:
        rows = db.execute(select(*t.skus.c["sku", "price"]).filter_by(shop=SHOP)).all()
    numbers, blank = range(1, len(rows) + 1), [""] * len(rows)
    columns: dict[str, Any] = {"Product ID": numbers, "sku.skuId": numbers}
    columns |= {"SpecialPrice": blank, "SpecialPrice End": blank}
    columns |= {"*Price": [float(row.price) for row in rows], "SellerSKU": [row.sku for row in rows]}
    return table_bytes(pl.DataFrame(columns), ".xlsx")


def _experiments(watch: Stopwatch) -> None:
    form = {"days": 56, "smallest": 3, "largest": 5}
    for prefix, body in (("/api", {"json": {}}), ("", {"data": form})):
        watch.act(f"POST {prefix}~/experiments", **body)  # type: ignore[arg-type]
        plan = experiments.progress(watch.agent, SHOP)[0].plan
        for verb in ("approve", "stop"):
            watch.act(f"POST {prefix}~/experiments/{{id}}/{verb}", id=plan.id)


def _settings(watch: Stopwatch) -> None:
    sku, today = watch.values["sku"], str(watch.agent.shop(SHOP).today)
    watch.act("PATCH /api~/costs", json={"sku": sku, "cost": "0.01"})
    watch.act("POST /api~/costs/confirm", json={})
    watch.act("POST ~/costs", data={"sku": sku, "cost": "0.05"})
    watch.act("POST ~/costs/confirm", data={"skus": sku})
    voucher = watch.act("POST /api~/offers", json={"rate": "0.05", "last_day": today}).json()
    watch.act("DELETE /api~/offers/{id}", id=voucher["id"])
    watch.act("POST ~/vouchers", data={"percent": 5, "last_day": today})
    watch.act("POST ~/vouchers/end", data={"id": watch.read("GET /api~/offers").json()[0]["id"]})
    watch.act("PATCH /api~/settings", json={"limits": {"max_step": "0.04"}})
    watch.act("POST ~/settings", data={"name": "Main", "currency": "THB", "max_step": 3})
    watch.act("POST ~/settings/reading", data={"date_order": "dmy"})
    watch.act("POST /api/shops", json={"id": "by-script"})
    watch.act("POST /add-shop", data={"name": "By hand"})


def _codes(watch: Stopwatch) -> None:
    agent, sku = watch.agent, str(watch.values["sku"])
    merge, split = {"old": sku, "into": "RENAMED"}, {"code": sku, "new_sku": "NEW", "variation_name": "Large"}
    watch.act("POST /api~/aliases/merge", json=merge)
    watch.act("POST /api~/aliases/split", json=split)
    watch.act("POST ~/identity/merge", data=merge)
    watch.act("POST ~/identity/split", data=split)
    with agent.changing(SHOP) as (db, shop):
        shop.save(db, conflicts=identity.CONFLICTS.dump_python([Conflict((sku,), "", ())], mode="json"))
    watch.act("POST ~/identity/settle", data={"skus": sku})
    first, second, *_ = identity.list_aliases(agent, SHOP)
    watch.act("DELETE /api~/aliases/{id}", id=first.id)
    watch.act("POST ~/identity/{id}/remove", id=second.id)


def _files(watch: Stopwatch, folder: Path) -> None:
    agent, year = watch.agent, (ORDERS, (folder / ORDERS).read_bytes())

    def newest(name: str) -> int:
        return int(next(row.id for row in import_log.listing(agent, SHOP) if row.name == name))

    watch.act("POST /api~/imports/{id}/undo", "a year", newest(ORDERS))
    watch.act("POST ~/files/preview", "a year", files={"files": year})
    watch.act("POST /api~/imports", "a year", files={"file": year})
    watch.act("POST ~/files/{id}/undo", "costs", newest(COSTS))
    watch.act("POST ~/files", "costs", files={"files": (COSTS, (folder / COSTS).read_bytes())})
    lines = pl.read_csv(folder / ORDERS, infer_schema=False, n_rows=2_000)
    for mark, route in (("A", "/api~/imports"), ("B", "~/files")):
        foreign = upload(lines.with_columns(pl.col("order_id", "sku") + mark), "foreign.csv")
        watch.act(f"POST {route}/{{id}}/release", id=imports.import_file(agent, SHOP, foreign, ACTOR).id)


def _accounts(watch: Stopwatch) -> None:
    """Last, since it signs out."""
    agent, grant = watch.agent, {"name": "mali", "role": "approver", "every_shop": "true"}
    watch.act("POST /account/tokens", data={"label": "spare", "role": "viewer"})
    watch.act("POST /account/tokens/{id}/revoke", id=tokens.listing(agent)[-1].id)
    watch.act("POST /operators", data=grant)
    watch.act("POST /operators/change", data=grant | {"role": "admin"})
    link = watch.act("POST /operators/invite", data={"name": "mali"}).text
    watch.values["secret"] = re.findall(r"/welcome/([\w-]+)", link)[0]
    watch.read("GET /welcome/{secret}")
    watch.act("POST /welcome/{secret}", data={"password": PASSWORD})
    watch.renew_csrf("/account")
    watch.act("POST /account/password", data={"current": PASSWORD, "password": PASSWORD})
    watch.renew_csrf("/account")
    watch.act("POST /signout")
    watch.renew_csrf("/signin")
    watch.act("POST /signin", data={"name": "mali", "password": PASSWORD})
    watch.values["secret"] = operators.sign_in_link(agent, ACTOR).rpartition("/")[2]
    watch.act("GET /signin/{secret}")
    watch.renew_csrf("/account")
    watch.act("POST /operators/remove", data={"name": "mali"})
