"""Indexes for the queue, the audit log and writes; a mark on SKUs seen only under a promotion."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.drop_index("ix_suggestions_ranked", "suggestions")
    filtered = ["search_text", "shop", "expires_at", "chance_of_loss", "price", "current_price", "decided_at"]
    waiting = sa.text("decided_at IS NULL")
    op.create_index(
        "ix_suggestions_ranked",
        "suggestions",
        ["rank", "id", *filtered],
        sqlite_where=waiting,
        postgresql_where=waiting,
    )
    op.drop_index("ix_audit_shop_sku_id", "audit")
    op.create_index("ix_audit_sku_shop_id", "audit", ["sku", "shop", "id"])
    op.drop_index("ix_writes_shop_sku", "writes")
    op.create_index("ix_writes_shop_sku_state_settled_at", "writes", ["shop", "sku", "state", "settled_at"])
    op.create_index("ix_writes_shop_created_at", "writes", ["shop", "created_at"])
    op.add_column("skus", sa.Column("base_unseen", sa.Boolean()))
