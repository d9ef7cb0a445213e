"""Operators who talk to the real application, as a browser or a script would."""

import re

from fastapi.testclient import TestClient

from agent.services import operators, tokens
from agent.store.access import Role

PASSWORD = "mango sticky rice"


def visitor(app, **options):
    return TestClient(app, follow_redirects=False, **options)


def csrf_of(page):
    return re.search(r'name="csrf_token" value="([^"]+)"', page.text)[1]


def signed_in(app, name, role="admin", shops=None):
    """A browser's session, whose every request carries the CSRF token."""
    operators.add(app.state.agent, name, "test", Role(role), shops)
    client = visitor(app)
    assert client.get(operators.sign_in_link(app.state.agent, name)).status_code == 303
    client.headers["x-csrf-token"] = csrf_of(client.get("/account"))
    return client


def script(app, name, role="admin", shops=None):
    operators.add(app.state.agent, name, "test", Role(role), shops)
    token = tokens.create(app.state.agent, name, "test", "script", Role(role))
    return visitor(app, headers={"authorization": f"Bearer {token}"})


def submit(client, path, files=None, **fields):
    """Send a form, and give the page that it leads to."""
    answer = client.post(path, data=fields, files=files, follow_redirects=True)
    assert answer.status_code == 200, answer.text
    return answer.text
