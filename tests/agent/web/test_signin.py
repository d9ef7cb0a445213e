from datetime import UTC, datetime

import pytest
from sqlalchemy import update
from typer.testing import CliRunner

from agent.cli.app import app as cli
from agent.cli.session import open_agent
from agent.services import operators, tokens
from agent.store import access
from agent.store.access import Role, TokenKind
from agent.web.app import create_app
from connectors.errors import InputError
from tests.agent.web.clients import PASSWORD, csrf_of, script, signed_in, submit, visitor


@pytest.fixture
def app(empty):
    return create_app(empty.agent)


def send(client, path, **fields):
    return client.post(path, data={"csrf_token": csrf_of(client.get("/signin")), **fields})


def join(app, name="mali"):
    client = visitor(app)
    assert send(
        client, operators.add(app.state.agent, name, "test", Role.ADMIN), password=PASSWORD
    ).is_redirect
    return client


def test_a_new_installation_is_entered_through_one_link_that_works_once(app, empty):
    stale, link, client = (
        operators.first_invitation(empty.agent),
        operators.first_invitation(empty.agent),
        visitor(app),
    )
    assert client.get(stale).status_code == 404
    assert client.get(link).status_code == client.get(link).status_code == 200
    assert "12 to 256 characters" in send(client, link, password="short").text
    assert send(client, link, password=PASSWORD).headers["location"] == "/"
    assert client.get("/operators").status_code == 200
    assert send(visitor(app), link, password="another long password").status_code == 400
    assert operators.first_invitation(empty.agent) is None


def test_a_sign_in_link_works_once_and_no_secret_passes_for_another_kind(app, empty):
    invitation = operators.add(empty.agent, "mali", "test", Role.VIEWER)
    link = operators.sign_in_link(empty.agent, "mali")
    assert visitor(app).get(invitation.replace("welcome", "signin")).status_code == 400
    as_token = {"authorization": f"Bearer {link.rpartition('/')[2]}"}
    assert visitor(app).get("/api/shops", headers=as_token).status_code == 401
    assert [visitor(app).get(link).status_code for _ in range(2)] == [303, 400]


def test_passwords_are_throttled_without_locking_the_owner_out(app):
    join(app, "Mali")
    stranger, owner = visitor(app, client=("192.0.2.1", 1)), visitor(app)
    tries = [send(stranger, "/signin", name="mali", password="wrong").status_code for _ in range(5)]
    blocked = send(stranger, "/signin", name="MALI ", password=PASSWORD)
    assert (tries, blocked.status_code) == ([400] * 5, 429) and int(blocked.headers["retry-after"]) > 0
    assert (
        send(owner, "/signin", name="Mali", password=PASSWORD, next="/audit").headers["location"] == "/audit"
    )
    assert visitor(app).post("/signin", data={"name": "mali", "password": PASSWORD}).status_code == 403


@pytest.mark.parametrize(
    "back", ["//example.org", "/\\example.org", "https://example.org", "/\t/example.org"]
)
def test_a_form_never_leads_to_another_site(app, back):
    assert signed_in(app, "mali").post("/resume", data={"back": back}).headers["location"] == "/"


def test_sessions_end_at_sign_out_at_a_new_password_and_in_time(app, empty):
    leaver = signed_in(app, "leaver")
    copy = visitor(app, cookies=dict(leaver.cookies))
    leaver.post("/signout")
    assert copy.get("/api/shops").status_code == 401

    mali, phone = signed_in(app, "mali"), visitor(app)
    phone.get(operators.sign_in_link(empty.agent, "mali"))
    assert "password is changed" in submit(mali, "/account/password", password=PASSWORD)
    assert (mali.get("/api/shops").status_code, phone.get("/api/shops").status_code) == (200, 401)
    with pytest.raises(InputError, match="current password"):
        operators.change_password(empty.agent, "mali", "a guess", "another long password")

    with empty.agent.store.write() as db:
        db.execute(update(access.tokens).values(expires_at=datetime.now(UTC)))
    assert mali.get("/api/shops").status_code == 401


def test_a_token_never_outranks_or_outlives_its_operator(app, empty):
    agent, program = empty.agent, script(app, "bot")
    assert program.post("/api/pause").status_code == 204
    assert empty.audited("paused")[0].actor == "bot (token script)"
    narrow = tokens.create(agent, "bot", "test", "reader")
    assert tokens.holder(agent, TokenKind.API, narrow).role is Role.VIEWER

    operators.change(agent, "bot", "test", Role.VIEWER, None)
    assert program.post("/api/pause").status_code == 403
    with pytest.raises(InputError, match="can't have the role admin"):
        tokens.create(agent, "bot", "test", "wide", Role.ADMIN)
    other = signed_in(app, "other", "approver")
    assert other.post(f"/account/tokens/{tokens.listing(agent)[0].id}/revoke").status_code == 400

    operators.remove(agent, "bot", "test")
    operators.add(agent, "bot", "test", Role.ADMIN)
    assert program.get("/api/shops").status_code == 401


def test_no_secret_is_stored(app, empty):
    join(app)
    secret = tokens.create(empty.agent, "mali", "test", "script")
    stored = repr([list(map(tuple, empty.rows(table))) for table in access.metadata.tables.values()])
    assert "$argon2id$" in stored and secret not in stored and PASSWORD not in stored


def test_cookies_and_headers_are_strict(app, empty):
    operators.add(empty.agent, "mali", "test", Role.VIEWER)
    answer = visitor(app, base_url="https://prices.example").get(operators.sign_in_link(empty.agent, "mali"))
    assert {"httponly", "samesite=lax", "secure"} <= set(answer.headers["set-cookie"].split("; "))
    assert "default-src 'none'" in answer.headers["content-security-policy"]
    assert answer.headers["cache-control"] == "no-store"


def test_an_admin_manages_others_and_not_themselves(app, empty):
    owner = signed_in(app, "owner")
    assert "/welcome/pp_" in submit(owner, "/operators", name="Nguyễn An", role="viewer", every_shop="true")
    assert owner.post("/operators", data={"name": "no shops", "role": "viewer"}).status_code == 400
    assert owner.post("/operators/remove", data={"name": "Owner"}).status_code == 400
    submit(owner, "/operators/change", name="nguyễn an", role="approver", every_shop="true")
    assert operators.find(empty.agent, "NGUYỄN AN").role == "approver"
    for name in ("pricepilot", "root (terminal)", " "):
        with pytest.raises(InputError, match="can't be an operator's name"):
            operators.add(empty.agent, name, "test", Role.VIEWER)


def test_accounts_from_a_terminal(tmp_path):
    (config := tmp_path / "config.toml").write_text("[shops.tea]\n[shops.mugs]\n")

    def run(line):
        return (
            CliRunner().invoke(cli, [*line.split(), "--config", str(config)], catch_exceptions=False).output
        )

    assert "http://127.0.0.1:8750/welcome/pp_" in run("operators add Mali --shop tea")
    run("operators change mali --role approver")
    assert run("operators list").splitlines()[1].split() == ["mali", "approver", "tea", "not", "yet"]
    secret, agent = run("tokens create mali --role approver").strip(), open_agent(config)
    assert tokens.holder(agent, TokenKind.API, secret).shops == ("tea",)
    run(f"tokens revoke {run('tokens list').splitlines()[1].split()[0]}")
    assert tokens.holder(agent, TokenKind.API, secret) is None
