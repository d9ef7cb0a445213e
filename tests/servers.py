"""Real server programs for system tests, on loopback and in folders of their own."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import pytest
from sqlalchemy import NullPool, create_engine


def program(name, *folders):
    """Its path. Without it the test is skipped, but in CI it fails."""
    path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *map(str, folders)]))
    return path or (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(
        f"{name} is not installed"
    )


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


class Postgres:
    def __init__(self, folder):
        self._pg_ctl = program("pg_ctl", *Path("/usr/lib/postgresql").glob("*/bin"))
        self._folder, self._port, self._numbers = folder, free_port(), count()
        self._user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)
        self._control("init", "-o", "--auth=trust --username=test --encoding=UTF8 --no-locale --no-sync")

    def start(self):
        options = f"-h 127.0.0.1 -p {self._port} -k {self._folder} -c fsync=off"
        self._control("start", "--wait", "--log", "log", "-o", options)

    def crash(self):
        self._control("stop", "--mode=immediate")

    def new_database(self, name=None, copy_of="template0"):
        """Its URL."""
        name = name or f"store{next(self._numbers)}"
        with create_engine(
            self._url("postgres"), isolation_level="AUTOCOMMIT", poolclass=NullPool
        ).connect() as db:
            db.exec_driver_sql(f'CREATE DATABASE "{name}" TEMPLATE "{copy_of}"')
        return self._url(name)

    def _url(self, name):
        return f"postgresql+psycopg://test@127.0.0.1:{self._port}/{name}"

    def _control(self, *arguments):
        command = [self._pg_ctl, "--silent", "--pgdata", "data", *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True)


@contextmanager
def postgres_running():
    # Not under pytest's own folder, which only its owner can enter.
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        server = Postgres(folder)
        server.start()
        try:
            yield server
        finally:
            server.crash()
