"""The schema. Every change here needs a migration in `migrations/versions`."""

from enum import StrEnum
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Date,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)

from agent.store.types import Instant, Money, Rate

metadata = MetaData(naming_convention={"ix": "ix_%(table_name)s_%(column_0_N_name)s"})


class ImportState(StrEnum):
    ACTIVE = "active"
    HELD = "held"  # looks like another shop's; counts for nothing until a person releases it
    UNDONE = "undone"


class SuggestionState(StrEnum):
    PENDING = "pending"
    APPROVED = "approved"
    REJECTED = "rejected"
    VOID = "void"


class Purpose(StrEnum):
    PRICE = "price"
    NUDGE = "nudge"
    NUDGE_END = "nudge end"
    ROLLBACK = "rollback"


class WriteState(StrEnum):
    PENDING = "pending"
    SENT = "sent"  # to the API, or out in a file; not yet seen live
    LIVE = "live"
    BLOCKED = "blocked"  # by the guard
    FAILED = "failed"
    VOID = "void"


OPEN_WRITES = (WriteState.PENDING, WriteState.SENT)
RESTORES = (Purpose.NUDGE_END, Purpose.ROLLBACK)


class PauseCause(StrEnum):
    PERSON = "person"
    STALE = "stale data"
    SPIKE = "order spike"
    MARKETPLACE = "marketplace"


def _id() -> Column[int]:
    return Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True)


def _shop(primary_key: bool = False) -> Column[str]:
    return Column("shop", Text, ForeignKey("shops.id"), primary_key=primary_key, nullable=False)


def _required(name: str, kind: Any, default: object = None) -> Column[Any]:
    return Column(name, kind, nullable=False, default=default)


shops = Table(
    "shops",
    metadata,
    Column("id", Text, primary_key=True),
    _required("settings", JSON, {}),  # set at run time, or learned from the shop's data
    _required("seed", BigInteger),
    _required("created_at", Instant),
    _required("revision", Integer, 0),  # rises with every change that calls for a new cycle
    _required("closed_loop", Boolean, False),
    _required("loop_categories", JSON, []),  # in closed loop while the shop as a whole is not
    Column("loop_block", Date),  # the first day of the last block priced in closed loop
    Column("rules", JSON(none_as_null=True)),  # the connector's; set once the shop has synced by API
    Column("price_step", Money),  # the coarsest step that its prices keep to
    Column("cursor", Text),
    Column("synced_at", Instant),
    Column("traffic_through", Date),
    _required("features_off", JSON, {}),  # what the marketplace does not let the app read, and why
    Column("data_through", Date),
    Column("closed_day", Date),
    Column("closed_revision", Integer),
    Column("spike_day", Date),  # the last day for which a spike paused the shop
    _required("holdout_share", Double, 0.0),
    Column("holdout_since", Date),
    Column("drifted_at", Instant),  # when drift last took it out of closed loop
    Column("cycled_at", Instant),
    Column("cycled_revision", Integer),
    Column("cycle_seconds", Double),
    Column("cycle_error", Text),
    Column("fitted_at", Instant),
    Column("fit_error", Text),
    _required("fit_failures", Integer, 0),
    Column("write_error", Text),
    Column("conflicts", JSON),  # of SKU identity
    Column("slopes", JSON(none_as_null=True)),  # what its last fit tells other shops
    Column("health", JSON),
    Column("gate", JSON),
    Column("lift", JSON),
)

imports = Table(
    "imports",
    metadata,
    _id(),
    _shop(),
    _required("name", Text),
    _required("state", Text),
    Column("kind", Text),  # orders, panel or costs
    Column("layout", Text),
    Column("digest", Text),
    Column("revision", Integer),  # the shop's, from which this file counts, or no longer does
    _required("rows", Integer, 0),
    _required("left_out", JSON, {}),
    _required("reveals", JSON, {}),  # shop settings that the file shows
    Column("first_day", Date),
    Column("last_day", Date),
    Column("note", Text),
    _required("actor", Text),
    _required("created_at", Instant),
    Index(None, "shop", "digest"),
    sqlite_autoincrement=True,
)

dropped_files = Table(
    "dropped_files",
    metadata,
    _shop(primary_key=True),
    Column("path", Text, primary_key=True),
    _required("stamp", Text),  # size, time and reading options when it was last read
    Column("refusal", Text),
)

segments = Table(
    "segments",
    metadata,
    _id(),
    _shop(),
    _required("series", Text),
    Column("import_id", BigInteger, ForeignKey("imports.id"), index=True),
    _required("month", Date),
    _required("last_day", Date),
    _required("parquet", LargeBinary),
    Index(None, "shop", "series", "month"),
    sqlite_autoincrement=True,
)

skus = Table(
    "skus",
    metadata,
    _shop(primary_key=True),
    Column("sku", Text, primary_key=True),
    Column("name", Text),
    Column("product", Text),
    Column("category", Text),
    _required("listed", Boolean, True),
    _required("price", Money),  # live, leaving aside a promotion that has locked it
    _required("base_price", Money),  # without any nudge
    _required("anchor", Money),  # the last price that a person set
    _required("priced_at", Instant),
    Column("person_at", Instant),  # when a person last changed the price
    Column("written_on", Date),  # sales up to this day may still show an older price
    Column("list_price", Money),
    Column("discount_ends_at", Instant),
    Column("stock", BigInteger),
    _required("locked", Boolean, False),
    Column("base_unseen", Boolean),  # it has only been seen locked, so its prices are a promotion's
    Column("subsidy", Money),
    Column("gift_cost", Money),
    Column("fee_rate", Rate),
    Column("voucher_rate", Rate),
    Column("return_rate", Rate),
    Column("hold", Text),  # what in the data rules out advice
    _required("held_out", Boolean, False),
    Column("withheld", Text),  # why there is no suggestion
    Column("cost_doubt", Text),  # why its cost waits for confirmation
    Column("breach", Text),  # the limit that the live price no longer meets
    Index(None, "shop", "product"),
)

costs = Table(
    "costs",
    metadata,
    _id(),
    _shop(),
    _required("sku", Text),
    Column("import_id", BigInteger, ForeignKey("imports.id"), index=True),
    _required("current", Boolean, True),  # earlier versions stay, so that an import can be undone
    Column("cost", Money),
    Column("confirmed_cost", Money),
    Column("fee_rate", Rate),
    Column("order_fee", Money),
    Column("category", Text),
    Column("base_sku", Text),
    _required("pack_size", Integer, 1),
    Column("min_price", Money),
    Column("max_price", Money),
    Index(None, "shop", "sku", "current"),
    sqlite_autoincrement=True,
)

skus_with_costs = skus.outerjoin(
    costs, (costs.c.shop == skus.c.shop) & (costs.c.sku == skus.c.sku) & costs.c.current
)

aliases = Table(
    "aliases",
    metadata,
    _id(),
    _shop(),
    _required("sku", Text),
    Column("code", Text),
    Column("product_name", Text),
    Column("variation_name", Text),
    Column("since", Date),
    Column("until", Date),
    Index(None, "shop"),
    sqlite_autoincrement=True,
)

promotions = Table(
    "promotions",
    metadata,
    _shop(primary_key=True),
    Column("id", Text, primary_key=True),
    _required("by_hand", Boolean),
    _required("starts_at", Instant),
    _required("ends_at", Instant),
    _required("offer", JSON),  # kind, SKUs and tiers
    Index(None, "shop", "ends_at"),
)

slow_fits = Table(
    "slow_fits",
    metadata,
    _shop(primary_key=True),
    Column("model", Text, primary_key=True),
    _required("revision", Integer),
    _required("due_on", Date),  # retrain once the shop's data reaches this day
    _required("in_use", Boolean, False),  # ICDN's cross effects won on held-out days
    Column("verdict", Text),
    Column("failure", Text),
    Column("result", LargeBinary),
)

posteriors = Table(
    "posteriors",
    metadata,
    _id(),
    _shop(),
    _required("revision", Integer),
    _required("last_day", Date),
    _required("fitted_at", Instant),
    _required("warm", Boolean),
    _required("scorecard", LargeBinary),  # beside its posterior, so that undoing an import rewinds both
    _required("posterior", LargeBinary),
    Index(None, "shop", "id"),
    sqlite_autoincrement=True,
)

suggestions = Table(
    "suggestions",
    metadata,
    _id(),
    _shop(),
    _required("sku", Text),
    Column("name", Text),
    Column("category", Text),
    _required("state", Text),
    _required("current_price", Money),
    _required("price", Money),
    _required("unit_cost", Money),
    _required("gain", Double),  # per day, in the shop's currency
    _required("gain_lower", Double),
    _required("gain_upper", Double),
    _required("rank", Double),  # minus the gain in one currency, so that the best sorts first
    _required("chance_of_loss", Double),
    _required("units_change", Double),
    _required("elasticity", Double),
    _required("reason", Text),
    Column("bound_by", Text),
    _required("search_text", Text),
    _required("made_on", Date),
    _required("expires_at", Instant),
    Column("decided_at", Instant),
    Column("decided_by", Text),
    Column("note", Text),
    Index(
        "ix_suggestions_ranked",
        *("rank", "id", "search_text", "shop", "expires_at", "chance_of_loss", "price", "current_price"),
        "decided_at",
        sqlite_where=text("decided_at IS NULL"),
        postgresql_where=text("decided_at IS NULL"),
    ),
    Index(None, "state", "decided_at", "id"),
    Index(None, "state", "shop", "rank", "id", "gain", "expires_at", "made_on"),
    Index(None, "shop", "sku"),
    sqlite_autoincrement=True,
)

plans = Table(
    "plans",
    metadata,
    _id(),
    _shop(),
    _required("skus", JSON),
    _required("starts", Date),
    _required("ends", Date),
    _required("seed", BigInteger),
    _required("smallest", Double),
    _required("largest", Double),
    _required("preview", JSON),
    Column("drawn_block", Date),
    Column("approved_by", Text),
    Column("approved_at", Instant),
    Column("stopped_at", Instant),
    Index(None, "shop"),
    sqlite_autoincrement=True,
)

writes = Table(
    "writes",
    metadata,
    _id(),
    _shop(),
    _required("sku", Text),
    _required("purpose", Text),
    _required("state", Text),
    _required("price", Money),
    Column("previous_price", Money),  # both as they stood when the write was sent
    Column("previous_base", Money),
    Column("suggestion_id", BigInteger, ForeignKey("suggestions.id"), unique=True),
    _required("attempts", Integer, 0),
    _required("actor", Text),
    _required("created_at", Instant),
    _required("due_at", Instant),
    Column("expires_at", Instant),
    Column("sent_at", Instant),
    Column("settled_at", Instant),
    Column("detail", Text),
    Index(None, "state", "shop", "settled_at"),
    Index(None, "shop", "sku", "state", "settled_at"),
    Index(None, "shop", "created_at"),
    sqlite_autoincrement=True,
)

assignments = Table(
    "assignments",
    metadata,
    _id(),
    _shop(),
    _required("sku", Text),
    Column("plan_id", BigInteger, ForeignKey("plans.id"), index=True, nullable=False),
    Column("write_id", BigInteger, ForeignKey("writes.id"), index=True, nullable=False),
    _required("price", Money),
    _required("perturbation", Double),
    _required("ends_at", Instant),
    Column("first_day", Date),  # null until the price is seen live: a failed write treats no day
    Column("until_day", Date),  # exclusive
    _required("live", Boolean, False),
    Index(None, "live", "shop", "ends_at"),
    Index(None, "shop", "first_day"),
    sqlite_autoincrement=True,
)

pauses = Table(
    "pauses",
    metadata,
    Column("shop", Text, primary_key=True),  # "" for every shop
    Column("sku", Text, primary_key=True),  # "" for every SKU
    Column("cause", Text, primary_key=True),
    _required("reason", Text),
    _required("actor", Text),
    _required("since", Instant),
)

credentials = Table(
    "credentials",
    metadata,
    _shop(primary_key=True),
    _required("ciphertext", LargeBinary),
    Column("consent_expires_at", Instant),
    Column("refreshing_until", Instant),
    Column("updated_at", Instant),
)

lease = Table(
    "lease",
    metadata,
    Column("name", Text, primary_key=True),
    _required("token", Text),
    _required("holder", Text),
    _required("beats", BigInteger),
)

# Triggers refuse every UPDATE and DELETE.
audit = Table(
    "audit",
    metadata,
    _id(),
    _required("at", Instant),
    _required("actor", Text),
    _required("action", Text),
    Column("shop", Text),
    Column("sku", Text),
    _required("detail", Text),
    Index(None, "shop", "id"),
    Index(None, "sku", "shop", "id"),
    sqlite_autoincrement=True,
)
