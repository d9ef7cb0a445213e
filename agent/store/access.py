"""The tables of who may use the console and the API."""

from enum import StrEnum

from sqlalchemy import JSON, BigInteger, Column, ForeignKey, Integer, Table, Text

from agent.store.tables import metadata
from agent.store.types import Instant


class Role(StrEnum):
    """Each may do all that the one before it may."""

    VIEWER = "viewer"
    APPROVER = "approver"
    ADMIN = "admin"

    @property
    def rank(self) -> int:
        return list(Role).index(self)


class TokenKind(StrEnum):
    SESSION = "session"
    API = "api"
    LINK = "link"  # signs in, once
    INVITATION = "invitation"  # sets a password, once


operators = Table(
    "operators",
    metadata,
    Column("name", Text, primary_key=True),
    Column("role", Text, nullable=False),
    Column("shops", JSON(none_as_null=True)),  # null: every shop, also those added later
    Column("password_hash", Text),  # null until an invitation is taken up
    Column("created_at", Instant, nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("operator", Text, ForeignKey("operators.name", ondelete="CASCADE"), nullable=False),
    Column("kind", Text, nullable=False),
    Column("digest", Text, nullable=False, unique=True),
    Column("label", Text, nullable=False),
    Column("role", Text, nullable=False),  # the most that it allows, whatever its operator may do
    Column("created_at", Instant, nullable=False),
    Column("expires_at", Instant, nullable=False),
    sqlite_autoincrement=True,
)
