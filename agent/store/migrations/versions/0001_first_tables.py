"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

REFUSE = "BEGIN SELECT RAISE(ABORT, 'the audit log is append-only'); END"
APPEND_ONLY = {
    "sqlite": [
        f"CREATE TRIGGER audit_no_update BEFORE UPDATE ON audit {REFUSE}",
        f"CREATE TRIGGER audit_no_delete BEFORE DELETE ON audit {REFUSE}",
        "CREATE TRIGGER audit_no_replace BEFORE INSERT ON audit"
        f" WHEN EXISTS (SELECT 1 FROM audit WHERE id = NEW.id) {REFUSE}",
    ],
    "postgresql": [
        "CREATE OR REPLACE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql"
        " AS $$ BEGIN RAISE EXCEPTION 'the audit log is append-only'; END $$",
        "CREATE TRIGGER audit_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit"
        " EXECUTE FUNCTION refuse_change()",
    ],
}


def upgrade() -> None:
    op.create_table(
        "audit",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("at", sa.DateTime(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("shop", sa.Text()),
        sa.Column("sku", sa.Text()),
        sa.Column("detail", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_audit_shop_id", "audit", ["shop", "id"])
    op.create_index("ix_audit_shop_sku_id", "audit", ["shop", "sku", "id"])
    op.create_table(
        "lease",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("holder", sa.Text(), nullable=False),
        sa.Column("beats", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "pauses",
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("sku", sa.Text(), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("since", sa.DateTime(), nullable=False),
        sa.PrimaryKeyConstraint("shop", "sku", "cause"),
    )
    op.create_table(
        "shops",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("settings", sa.JSON(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("closed_loop", sa.Boolean(), nullable=False),
        sa.Column("loop_categories", sa.JSON(), nullable=False),
        sa.Column("loop_block", sa.Date()),
        sa.Column("rules", sa.JSON(none_as_null=True)),
        sa.Column("price_step", sa.BigInteger()),
        sa.Column("cursor", sa.Text()),
        sa.Column("synced_at", sa.DateTime()),
        sa.Column("traffic_through", sa.Date()),
        sa.Column("features_off", sa.JSON(), nullable=False),
        sa.Column("data_through", sa.Date()),
        sa.Column("closed_day", sa.Date()),
        sa.Column("closed_revision", sa.Integer()),
        sa.Column("spike_day", sa.Date()),
        sa.Column("holdout_share", sa.Double(), nullable=False),
        sa.Column("holdout_since", sa.Date()),
        sa.Column("drifted_at", sa.DateTime()),
        sa.Column("cycled_at", sa.DateTime()),
        sa.Column("cycled_revision", sa.Integer()),
        sa.Column("cycle_seconds", sa.Double()),
        sa.Column("cycle_error", sa.Text()),
        sa.Column("fitted_at", sa.DateTime()),
        sa.Column("fit_error", sa.Text()),
        sa.Column("fit_failures", sa.Integer(), nullable=False),
        sa.Column("write_error", sa.Text()),
        sa.Column("conflicts", sa.JSON()),
        sa.Column("slopes", sa.JSON(none_as_null=True)),
        sa.Column("health", sa.JSON()),
        sa.Column("gate", sa.JSON()),
        sa.Column("lift", sa.JSON()),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "aliases",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("sku", sa.Text(), nullable=False),
        sa.Column("code", sa.Text()),
        sa.Column("product_name", sa.Text()),
        sa.Column("variation_name", sa.Text()),
        sa.Column("since", sa.Date()),
        sa.Column("until", sa.Date()),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_aliases_shop", "aliases", ["shop"])
    op.create_table(
        "credentials",
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("ciphertext", sa.LargeBinary(), nullable=False),
        sa.Column("consent_expires_at", sa.DateTime()),
        sa.Column("refreshing_until", sa.DateTime()),
        sa.Column("updated_at", sa.DateTime()),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("shop"),
    )
    op.create_table(
        "dropped_files",
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("path", sa.Text(), nullable=False),
        sa.Column("stamp", sa.Text(), nullable=False),
        sa.Column("refusal", sa.Text()),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("shop", "path"),
    )
    op.create_table(
        "imports",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text()),
        sa.Column("layout", sa.Text()),
        sa.Column("digest", sa.Text()),
        sa.Column("revision", sa.Integer()),
        sa.Column("rows", sa.Integer(), nullable=False),
        sa.Column("left_out", sa.JSON(), nullable=False),
        sa.Column("reveals", sa.JSON(), nullable=False),
        sa.Column("first_day", sa.Date()),
        sa.Column("last_day", sa.Date()),
        sa.Column("note", sa.Text()),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_imports_shop_digest", "imports", ["shop", "digest"])
    op.create_table(
        "plans",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("skus", sa.JSON(), nullable=False),
        sa.Column("starts", sa.Date(), nullable=False),
        sa.Column("ends", sa.Date(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("smallest", sa.Double(), nullable=False),
        sa.Column("largest", sa.Double(), nullable=False),
        sa.Column("preview", sa.JSON(), nullable=False),
        sa.Column("drawn_block", sa.Date()),
        sa.Column("approved_by", sa.Text()),
        sa.Column("approved_at", sa.DateTime()),
        sa.Column("stopped_at", sa.DateTime()),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_plans_shop", "plans", ["shop"])
    op.create_table(
        "posteriors",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("last_day", sa.Date(), nullable=False),
        sa.Column("fitted_at", sa.DateTime(), nullable=False),
        sa.Column("warm", sa.Boolean(), nullable=False),
        sa.Column("scorecard", sa.LargeBinary(), nullable=False),
        sa.Column("posterior", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_posteriors_shop_id", "posteriors", ["shop", "id"])
    op.create_table(
        "promotions",
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("by_hand", sa.Boolean(), nullable=False),
        sa.Column("starts_at", sa.DateTime(), nullable=False),
        sa.Column("ends_at", sa.DateTime(), nullable=False),
        sa.Column("offer", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("shop", "id"),
    )
    op.create_index("ix_promotions_shop_ends_at", "promotions", ["shop", "ends_at"])
    op.create_table(
        "skus",
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("sku", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("product", sa.Text()),
        sa.Column("category", sa.Text()),
        sa.Column("listed", sa.Boolean(), nullable=False),
        sa.Column("price", sa.BigInteger(), nullable=False),
        sa.Column("base_price", sa.BigInteger(), nullable=False),
        sa.Column("anchor", sa.BigInteger(), nullable=False),
        sa.Column("priced_at", sa.DateTime(), nullable=False),
        sa.Column("person_at", sa.DateTime()),
        sa.Column("written_on", sa.Date()),
        sa.Column("list_price", sa.BigInteger()),
        sa.Column("discount_ends_at", sa.DateTime()),
        sa.Column("stock", sa.BigInteger()),
        sa.Column("locked", sa.Boolean(), nullable=False),
        sa.Column("subsidy", sa.BigInteger()),
        sa.Column("gift_cost", sa.BigInteger()),
        sa.Column("fee_rate", sa.BigInteger()),
        sa.Column("voucher_rate", sa.BigInteger()),
        sa.Column("return_rate", sa.BigInteger()),
        sa.Column("hold", sa.Text()),
        sa.Column("held_out", sa.Boolean(), nullable=False),
        sa.Column("withheld", sa.Text()),
        sa.Column("cost_doubt", sa.Text()),
        sa.Column("breach", sa.Text()),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("shop", "sku"),
    )
    op.create_index("ix_skus_shop_product", "skus", ["shop", "product"])
    op.create_table(
        "slow_fits",
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("model", sa.Text(), nullable=False),
        sa.Column("revision", sa.Integer(), nullable=False),
        sa.Column("due_on", sa.Date(), nullable=False),
        sa.Column("in_use", sa.Boolean(), nullable=False),
        sa.Column("verdict", sa.Text()),
        sa.Column("failure", sa.Text()),
        sa.Column("result", sa.LargeBinary()),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("shop", "model"),
    )
    op.create_table(
        "suggestions",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("sku", sa.Text(), nullable=False),
        sa.Column("name", sa.Text()),
        sa.Column("category", sa.Text()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("current_price", sa.BigInteger(), nullable=False),
        sa.Column("price", sa.BigInteger(), nullable=False),
        sa.Column("unit_cost", sa.BigInteger(), nullable=False),
        sa.Column("gain", sa.Double(), nullable=False),
        sa.Column("gain_lower", sa.Double(), nullable=False),
        sa.Column("gain_upper", sa.Double(), nullable=False),
        sa.Column("rank", sa.Double(), nullable=False),
        sa.Column("chance_of_loss", sa.Double(), nullable=False),
        sa.Column("units_change", sa.Double(), nullable=False),
        sa.Column("elasticity", sa.Double(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("bound_by", sa.Text()),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.Column("made_on", sa.Date(), nullable=False),
        sa.Column("expires_at", sa.DateTime(), nullable=False),
        sa.Column("decided_at", sa.DateTime()),
        sa.Column("decided_by", sa.Text()),
        sa.Column("note", sa.Text()),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index(
        "ix_suggestions_ranked", "suggestions", ["state", "rank", "id", "shop", "expires_at", "search_text"]
    )
    op.create_index("ix_suggestions_shop_sku", "suggestions", ["shop", "sku"])
    op.create_index("ix_suggestions_state_decided_at_id", "suggestions", ["state", "decided_at", "id"])
    op.create_index(
        "ix_suggestions_state_shop_rank_id_gain_expires_at_made_on",
        "suggestions",
        ["state", "shop", "rank", "id", "gain", "expires_at", "made_on"],
    )
    op.create_table(
        "costs",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("sku", sa.Text(), nullable=False),
        sa.Column("import_id", sa.BigInteger()),
        sa.Column("current", sa.Boolean(), nullable=False),
        sa.Column("cost", sa.BigInteger()),
        sa.Column("confirmed_cost", sa.BigInteger()),
        sa.Column("fee_rate", sa.BigInteger()),
        sa.Column("order_fee", sa.BigInteger()),
        sa.Column("category", sa.Text()),
        sa.Column("base_sku", sa.Text()),
        sa.Column("pack_size", sa.Integer(), nullable=False),
        sa.Column("min_price", sa.BigInteger()),
        sa.Column("max_price", sa.BigInteger()),
        sa.ForeignKeyConstraint(
            ["import_id"],
            ["imports.id"],
        ),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_costs_import_id", "costs", ["import_id"])
    op.create_index("ix_costs_shop_sku_current", "costs", ["shop", "sku", "current"])
    op.create_table(
        "segments",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("series", sa.Text(), nullable=False),
        sa.Column("import_id", sa.BigInteger()),
        sa.Column("month", sa.Date(), nullable=False),
        sa.Column("last_day", sa.Date(), nullable=False),
        sa.Column("parquet", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["import_id"],
            ["imports.id"],
        ),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_segments_import_id", "segments", ["import_id"])
    op.create_index("ix_segments_shop_series_month", "segments", ["shop", "series", "month"])
    op.create_table(
        "writes",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("sku", sa.Text(), nullable=False),
        sa.Column("purpose", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("price", sa.BigInteger(), nullable=False),
        sa.Column("previous_price", sa.BigInteger()),
        sa.Column("previous_base", sa.BigInteger()),
        sa.Column("suggestion_id", sa.BigInteger()),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(), nullable=False),
        sa.Column("due_at", sa.DateTime(), nullable=False),
        sa.Column("expires_at", sa.DateTime()),
        sa.Column("sent_at", sa.DateTime()),
        sa.Column("settled_at", sa.DateTime()),
        sa.Column("detail", sa.Text()),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.ForeignKeyConstraint(
            ["suggestion_id"],
            ["suggestions.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("suggestion_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_writes_shop_sku", "writes", ["shop", "sku"])
    op.create_index("ix_writes_state_shop_settled_at", "writes", ["state", "shop", "settled_at"])
    op.create_table(
        "assignments",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("shop", sa.Text(), nullable=False),
        sa.Column("sku", sa.Text(), nullable=False),
        sa.Column("plan_id", sa.BigInteger(), nullable=False),
        sa.Column("write_id", sa.BigInteger(), nullable=False),
        sa.Column("price", sa.BigInteger(), nullable=False),
        sa.Column("perturbation", sa.Double(), nullable=False),
        sa.Column("ends_at", sa.DateTime(), nullable=False),
        sa.Column("first_day", sa.Date()),
        sa.Column("until_day", sa.Date()),
        sa.Column("live", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["plan_id"],
            ["plans.id"],
        ),
        sa.ForeignKeyConstraint(
            ["shop"],
            ["shops.id"],
        ),
        sa.ForeignKeyConstraint(
            ["write_id"],
            ["writes.id"],
        ),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_assignments_live_shop_ends_at", "assignments", ["live", "shop", "ends_at"])
    op.create_index("ix_assignments_plan_id", "assignments", ["plan_id"])
    op.create_index("ix_assignments_shop_first_day", "assignments", ["shop", "first_day"])
    op.create_index("ix_assignments_write_id", "assignments", ["write_id"])
    for statement in APPEND_ONLY[op.get_bind().dialect.name]:
        op.execute(statement)
