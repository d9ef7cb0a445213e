"""Shops with no sales, whose made-up suggestions pass the limits."""

from datetime import timedelta
from decimal import Decimal

import numpy as np
from sqlalchemy import insert

from agent.context import Agent
from agent.services import shops
from agent.services.suggestions import searchable
from agent.store import tables as t

ACTOR = "benchmark"
NAMES = ("ชาไทย สูตรเข้มข้น", "Áo thun cổ tròn", "Kopi gayo 250 g", "Bamboo chopping board")


def add_shops(agent: Agent, count: int, skus: int, suggestions: int) -> None:
    random, now = np.random.default_rng(0), agent.clock()
    price, cost = Decimal(200), Decimal(90)
    listed = {"price": price, "base_price": price, "anchor": price, "priced_at": now}
    advised = {
        "state": t.SuggestionState.PENDING,
        "current_price": price,
        "unit_cost": cost,
        "units_change": -0.08,
        "elasticity": -1.7,
        "reason": "A 4.0% rise takes the profit on each unit from 110 to 118 and should sell 8% fewer units.",
        "made_on": now.date(),
        "expires_at": now + timedelta(7),
    }

    def advice(product: dict[str, str]) -> dict[str, object]:
        gain, step = random.lognormal(3, 1), int(random.choice([-8, 8]))
        worth = {"gain": gain, "gain_lower": gain / 2, "gain_upper": gain * 2, "rank": -gain}
        drawn = {"price": price + step, "chance_of_loss": random.random() / 2}
        return (
            advised | product | worth | drawn | {"search_text": searchable("{sku} {name}".format(**product))}
        )

    # A fitted shop's row holds its health and pooled slopes, which every list of shops has to read.
    like = next((shop.state for shop in agent.shops()), None)
    filled = {key: getattr(like, key, None) for key in ("health", "gate", "slopes")}
    for number in range(count):
        shop_id = f"shop-{number:03}"
        shops.create_shop(agent, shop_id, ACTOR, currency=("THB", "VND", "IDR")[number % 3])
        codes = [{"shop": shop_id, "sku": f"K{at * count + number:06}"} for at in range(skus)]
        products = [code | {"name": NAMES[random.integers(len(NAMES))]} for code in codes]
        with agent.changing(shop_id) as (db, shop):
            # Or a cycle would void the made-up rows.
            shop.save(db, cycled_at=now, cycled_revision=0, closed_revision=0, **filled)
            db.execute(insert(t.skus), [listed | product for product in products])
            db.execute(insert(t.costs), [code | {"cost": cost} for code in codes])
            if share := len(range(number, suggestions, count)):
                db.execute(insert(t.suggestions), [advice(product) for product in products[:share]])
