"""Secrets that stand for an operator: sessions, one-time links and API tokens. Only digests are stored.

They age by the wall clock, not the agent's, which a demo runs fast.
"""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from agent.context import Agent
from agent.services import audit
from agent.store.access import Role, TokenKind, operators, tokens
from agent.store.database import Record
from connectors.errors import InputError

LIFETIMES = {
    TokenKind.SESSION: timedelta(days=14),
    TokenKind.API: timedelta(days=365),
    TokenKind.LINK: timedelta(days=1),
    TokenKind.INVITATION: timedelta(days=3),
}


@dataclass(frozen=True)
class Operator:
    """Who is acting, and how far they may go."""

    name: str
    role: Role
    shops: tuple[str, ...] | None  # None: every shop
    token: str = ""  # the label of the API token in use

    @property
    def actor(self) -> str:
        return f"{self.name} (token {self.token})" if self.token else self.name

    def can(self, role: Role | str) -> bool:
        return self.role.rank >= Role(role).rank

    def has(self, shop_id: str) -> bool:
        return self.shops is None or shop_id in self.shops

    @property
    def runs_everything(self) -> bool:
        return self.role is Role.ADMIN and self.shops is None


def issue(db: Connection, name: str, kind: TokenKind, label: str = "", role: Role = Role.ADMIN) -> str:
    secret, now = f"pp_{secrets.token_urlsafe(32)}", datetime.now(UTC)
    db.execute(delete(tokens).where(tokens.c.expires_at < now))
    row = {"operator": name, "kind": kind, "digest": _digest(secret), "label": label, "role": role}
    db.execute(insert(tokens), {**row, "created_at": now, "expires_at": now + LIFETIMES[kind]})
    return secret


def holder(agent: Agent, kind: TokenKind, secret: str) -> Operator | None:
    """Read afresh each time, so a change of role or a removal counts from the next request."""
    query = select(*operators.c["name", "role", "shops"], tokens.c.label, tokens.c.role.label("most"))
    with agent.store.read() as db:
        row = db.execute(query.join_from(tokens, operators).where(_valid(kind, secret))).first()
    if row is None:
        return None
    role = min(Role(row.role), Role(row.most), key=lambda each: each.rank)
    return Operator(row.name, role, None if row.shops is None else tuple(row.shops), row.label)


def spend(db: Connection, kind: TokenKind, secret: str) -> str | None:
    """Use a secret up, and give its operator's name. Of two who race, one gets None."""
    name: str | None = db.scalar(delete(tokens).where(_valid(kind, secret)).returning(tokens.c.operator))
    return name


def drop(db: Connection, name: str, *kinds: TokenKind) -> None:
    db.execute(delete(tokens).where(tokens.c.operator == name, tokens.c.kind.in_(kinds)))


def create(agent: Agent, name: str, actor: str, label: str, role: Role = Role.VIEWER) -> str:
    """An API token for this operator's shops. It is shown once."""
    if not (label := label.strip()) or len(label) > 64 or not label.isprintable():
        raise InputError("give the token a label of up to 64 characters, such as 'stock script'")
    with agent.store.write() as db:
        own = db.scalar(select(operators.c.role).filter_by(name=name))
        if own is None:
            raise InputError(f"there is no operator {name!r}")
        if role.rank > Role(own).rank:
            raise InputError(f"{name} has the role {own}, so their token can't have the role {role}")
        audit.record_global(db, agent.clock(), actor, "token created", f"{label}: {name} as {role}")
        return issue(db, name, TokenKind.API, label, role)


def listing(agent: Agent, name: str | None = None) -> list[Record]:
    """API tokens, of one operator or of all."""
    query = select(*tokens.c["id", "operator", "label", "role", "created_at", "expires_at"])
    with agent.store.read() as db:
        return list(db.execute(query.where(*_api_tokens_of(name)).order_by(tokens.c.id)))


def revoke(agent: Agent, token_id: int, actor: str, name: str | None = None) -> None:
    """With `name`, only that operator's own."""
    chosen = delete(tokens).where(tokens.c.id == token_id, *_api_tokens_of(name))
    with agent.store.write() as db:
        row = db.execute(chosen.returning(*tokens.c["label", "operator"])).first()
        if row is None:
            raise InputError(f"there is no token {token_id}")
        audit.record_global(db, agent.clock(), actor, "token revoked", f"{row.label}: {row.operator}")


def _api_tokens_of(name: str | None) -> list[ColumnElement[bool]]:
    return [tokens.c.kind == TokenKind.API, *([] if name is None else [tokens.c.operator == name])]


def _valid(kind: TokenKind, secret: str) -> ColumnElement[bool]:
    c = tokens.c
    return (c.digest == _digest(secret)) & (c.kind == kind) & (c.expires_at > datetime.now(UTC))


def _digest(secret: str) -> str:
    # 256 random bits need no slow hash.
    return hashlib.sha256(secret.encode()).hexdigest()
