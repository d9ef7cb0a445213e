"""The ways in and out."""

from typing import Annotated

from fastapi import APIRouter, Form, HTTPException, Response

from agent.services import operators, tokens
from agent.store.access import TokenKind
from agent.web.gate import SESSION
from agent.web.visit import Anyone, Guest, Viewer

router = APIRouter()

Name = Annotated[str, Form(max_length=200)]
Password = Annotated[str, Form(max_length=operators.LONGEST_PASSWORD)]


@router.get("/signin")
def sign_in_page(guest: Anyone, next: str = "/") -> Response:
    return guest.fragment("signin.html", next=next)


@router.post("/signin")
def sign_in(guest: Anyone, name: Name, password: Password, next: Annotated[str, Form()] = "/") -> Response:
    throttle, name = guest.request.app.state.throttle, operators.canonical(name)
    throttle.count(guest.request, name)
    session = operators.sign_in(guest.agent, name, password)
    throttle.forgive(guest.request, name)
    return enter(guest, session, next)


@router.get("/signin/{secret}")
def follow_link(guest: Anyone, secret: str) -> Response:
    if guest.request.state.operator and not tokens.holder(guest.agent, TokenKind.LINK, secret):
        return guest.go("/")
    return enter(guest, operators.follow_link(guest.agent, secret))


@router.get("/welcome/{secret}")
def welcome_page(guest: Anyone, secret: str) -> Response:
    """Looking doesn't spend the link, since chat apps open every link that they carry."""
    if (invited := tokens.holder(guest.agent, TokenKind.INVITATION, secret)) is None:
        raise HTTPException(404, operators.SPENT_LINK)
    return guest.fragment("welcome.html", name=invited.name, shortest=operators.SHORTEST_PASSWORD)


@router.post("/welcome/{secret}")
def accept_invitation(guest: Anyone, secret: str, password: Password) -> Response:
    return enter(guest, operators.accept_invitation(guest.agent, secret, password))


@router.post("/signout")
def sign_out(visit: Viewer) -> Response:
    operators.sign_out(visit.agent, visit.request.session[SESSION])
    visit.request.session.clear()
    return visit.go("/signin")


def enter(guest: Guest, session: str, path: str = "/", message: str = "") -> Response:
    guest.request.session.clear()
    guest.request.session[SESSION] = session
    return guest.go(path, message)
