"""One's own account and tokens, other operators, and the API's reference."""

from collections import defaultdict
from typing import Annotated, Any

from fastapi import APIRouter, Form, Response
from pydantic import BaseModel

from agent.services import operators, tokens
from agent.store.access import Role
from agent.web.fields import Id
from agent.web.pages.signin import Name, Password, enter
from agent.web.visit import Owner, Viewer, Visit
from connectors.errors import InputError

router = APIRouter()


class Grant(BaseModel):
    name: str
    role: Role
    every_shop: bool = False
    shops: list[str] = []

    @property
    def reach(self) -> list[str] | None:
        return None if self.every_shop else self.shops


@router.get("/account")
def account_page(visit: Viewer) -> Response:
    agent, name = visit.agent, visit.operator.name
    return visit.page(
        "account.html",
        has_password=operators.find(agent, name).password_hash is not None,
        shortest=operators.SHORTEST_PASSWORD,
        tokens=tokens.listing(agent, None if visit.operator.runs_everything else name),
        roles=[role for role in Role if visit.operator.can(role)],
    )


@router.post("/account/password")
def change_password(visit: Viewer, password: Password, current: Password = "") -> Response:
    visit.request.app.state.throttle.count(visit.request, visit.operator.name)
    session = operators.change_password(visit.agent, visit.operator.name, current, password)
    return enter(
        visit, session, "/account", "Your password is changed, and your other devices are signed out."
    )


@router.post("/account/tokens")
def create_token(visit: Viewer, label: Name, role: Annotated[Role, Form()]) -> Response:
    secret = tokens.create(visit.agent, visit.operator.name, visit.actor, label, role)
    note = "It lasts a year. Send it in the header Authorization: Bearer TOKEN."
    return visit.fragment("secret.html", title=f"Token “{label}”", secret=secret, note=note)


@router.post("/account/tokens/{id}/revoke")
def revoke_token(visit: Viewer, id: Id) -> Response:
    tokens.revoke(
        visit.agent, id, visit.actor, None if visit.operator.runs_everything else visit.operator.name
    )
    return visit.go("/account", "The token no longer works.")


@router.get("/operators")
def operators_page(visit: Owner) -> Response:
    return visit.page("operators.html", people=operators.listing(visit.agent))


@router.post("/operators")
def add_operator(visit: Owner, grant: Annotated[Grant, Form()]) -> Response:
    path = operators.add(visit.agent, grant.name, visit.actor, grant.role, grant.reach)
    return _invitation(visit, grant.name, path)


@router.post("/operators/invite")
def invite_operator(visit: Owner, name: Name) -> Response:
    return _invitation(visit, name, operators.invite_again(visit.agent, name, visit.actor))


@router.post("/operators/change")
def change_operator(visit: Owner, grant: Annotated[Grant, Form()]) -> Response:
    operators.change(visit.agent, _another(visit, grant.name), visit.actor, grant.role, grant.reach)
    return visit.go("/operators", f"Access for {grant.name} is changed.")


@router.post("/operators/remove")
def remove_operator(visit: Owner, name: Name) -> Response:
    operators.remove(visit.agent, _another(visit, name), visit.actor)
    return visit.go("/operators", f"{name} is removed, with their tokens.")


@router.get("/reference")
def reference_page(visit: Viewer) -> Response:
    schema = visit.request.app.openapi()
    sections: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            sections[operation["tags"][0]].append({"path": path, "method": method.upper(), **operation})
    return visit.page("reference.html", sections=sections)


def _invitation(visit: Visit, name: str, path: str) -> Response:
    note = "Send it to them. It works once, within three days, and lets them choose a password."
    address = str(visit.request.base_url).rstrip("/") + path
    return visit.fragment("secret.html", title=f"Link for {name}", secret=address, note=note)


def _another(visit: Visit, name: str) -> str:
    if operators.canonical(name) == visit.operator.name:
        raise InputError("you can't change your own access: ask another admin")
    return name
