"""Operator accounts. Nobody is given a password: each chooses one through a one-time link."""

import secrets
import threading
import unicodedata
from collections.abc import Collection
from functools import cache

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import Connection, delete, select, update

from agent.context import Agent
from agent.services import audit, tokens
from agent.store.access import Role, TokenKind, operators
from agent.store.database import Record, insert_new
from connectors.errors import InputError

FIRST_ADMIN = "admin"
SHORTEST_PASSWORD, LONGEST_PASSWORD = 12, 256
SPENT_LINK = "this link has been used or has expired: ask an admin for a new one"

_hasher = PasswordHasher()
_hashing = threading.Semaphore(2)  # each hash takes 64 MB


def canonical(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.split())).lower()


def add(agent: Agent, name: str, actor: str, role: Role, shops: Collection[str] | None = None) -> str:
    """Gives the path of the link with which they choose a password. `shops=None` is every shop."""
    name = canonical(name)
    # The audit log marks tokens and terminals with brackets, and the agent's own acts with its name.
    if not 0 < len(name) <= 64 or not name.isprintable() or "(" in name or name == audit.AGENT:
        raise InputError(f"{name!r} can't be an operator's name: use up to 64 characters, with no brackets")
    with agent.store.write() as db:
        row = {"name": name, "role": role, "shops": _known(agent, db, shops), "created_at": agent.clock()}
        if not insert_new(db, operators, row):
            raise InputError(f"the operator {name!r} exists already")
        audit.record_global(db, agent.clock(), actor, "operator added", _describe(name, role, shops))
        return _invitation(db, name)


def change(agent: Agent, name: str, actor: str, role: Role, shops: Collection[str] | None) -> None:
    with agent.store.write() as db:
        name = _find(db, name).name
        db.execute(update(operators).filter_by(name=name).values(role=role, shops=_known(agent, db, shops)))
        audit.record_global(db, agent.clock(), actor, "operator changed", _describe(name, role, shops))


def remove(agent: Agent, name: str, actor: str) -> None:
    """Their sessions and tokens go with them."""
    with agent.store.write() as db:
        name = _find(db, name).name
        db.execute(delete(operators).filter_by(name=name))
        audit.record_global(db, agent.clock(), actor, "operator removed", name)


def find(agent: Agent, name: str) -> Record:
    with agent.store.read() as db:
        return _find(db, name)


def listing(agent: Agent) -> list[Record]:
    query = select(
        *operators.c["name", "role", "shops"], operators.c.password_hash.is_not(None).label("joined")
    )
    with agent.store.read() as db:
        return list(db.execute(query.order_by(operators.c.name)))


def invite_again(agent: Agent, name: str, actor: str) -> str:
    """For a lost link or a forgotten password. Earlier links stop working."""
    with agent.store.write() as db:
        name = _find(db, name).name
        audit.record_global(db, agent.clock(), actor, "operator invited", name)
        return _invitation(db, name)


def first_invitation(agent: Agent) -> str | None:
    """The way into a new installation; None once anyone else has an account."""
    everyone = [(row.name, row.joined) for row in listing(agent)]
    if not everyone:
        return add(agent, FIRST_ADMIN, audit.AGENT, Role.ADMIN)
    return invite_again(agent, FIRST_ADMIN, audit.AGENT) if everyone == [(FIRST_ADMIN, False)] else None


def sign_in_link(agent: Agent, name: str) -> str:
    """The path of a link that signs in once, with no password."""
    with agent.store.write() as db:
        return f"/signin/{tokens.issue(db, _find(db, name).name, TokenKind.LINK)}"


def follow_link(agent: Agent, secret: str) -> str:
    """Like each way in, this gives the secret of a new session."""
    with agent.store.write() as db:
        if (name := tokens.spend(db, TokenKind.LINK, secret)) is None:
            raise InputError(SPENT_LINK)
        return tokens.issue(db, name, TokenKind.SESSION)


def accept_invitation(agent: Agent, secret: str, password: str) -> str:
    if tokens.holder(agent, TokenKind.INVITATION, secret) is None:
        raise InputError(SPENT_LINK)
    hashed = _hash(password)
    with agent.store.write() as db:
        if (name := tokens.spend(db, TokenKind.INVITATION, secret)) is None:
            raise InputError(SPENT_LINK)
        return _set_password(agent, db, name, hashed)


def sign_in(agent: Agent, name: str, password: str) -> str:
    name = canonical(name)
    with agent.store.read() as db:
        stored = db.scalar(select(operators.c.password_hash).filter_by(name=name))
    # An unknown name takes as long as a known one.
    if not _matches(stored or _decoy(), password):
        raise InputError("that name and password don't match")
    with agent.store.write() as db:
        return tokens.issue(db, name, TokenKind.SESSION)


def sign_out(agent: Agent, session: str) -> None:
    with agent.store.write() as db:
        tokens.spend(db, TokenKind.SESSION, session)


def change_password(agent: Agent, name: str, current: str, new: str) -> str:
    stored = find(agent, name).password_hash
    if stored and not _matches(stored, current):
        raise InputError("your current password is not right")
    hashed = _hash(new)
    with agent.store.write() as db:
        return _set_password(agent, db, name, hashed)


def _set_password(agent: Agent, db: Connection, name: str, hashed: str) -> str:
    db.execute(update(operators).filter_by(name=name).values(password_hash=hashed))
    tokens.drop(db, name, TokenKind.SESSION, TokenKind.LINK, TokenKind.INVITATION)
    audit.record_global(db, agent.clock(), name, "password set")
    return tokens.issue(db, name, TokenKind.SESSION)


def _invitation(db: Connection, name: str) -> str:
    tokens.drop(db, name, TokenKind.INVITATION)
    return f"/welcome/{tokens.issue(db, name, TokenKind.INVITATION)}"


def _hash(password: str) -> str:
    if not SHORTEST_PASSWORD <= len(password) <= LONGEST_PASSWORD:
        raise InputError(f"a password needs {SHORTEST_PASSWORD} to {LONGEST_PASSWORD} characters")
    with _hashing:
        return _hasher.hash(unicodedata.normalize("NFKC", password))


def _matches(hashed: str, password: str) -> bool:
    try:
        with _hashing:
            return _hasher.verify(hashed, unicodedata.normalize("NFKC", password))
    except VerificationError:
        return False


@cache
def _decoy() -> str:
    return _hash(secrets.token_urlsafe())


def _find(db: Connection, name: str) -> Record:
    if row := db.execute(select(operators).filter_by(name=canonical(name))).first():
        return row
    raise InputError(f"there is no operator {name!r}")


def _known(agent: Agent, db: Connection, shops: Collection[str] | None) -> list[str] | None:
    if shops is not None and not shops:
        raise InputError("choose at least one shop, or every shop")
    return None if shops is None else sorted({agent.load(db, shop_id).id for shop_id in shops})


def _describe(name: str, role: Role, shops: Collection[str] | None) -> str:
    return f"{name}: {role} of {'every shop' if shops is None else ', '.join(shops)}"
