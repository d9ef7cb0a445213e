"""The `pricepilot` command."""

import importlib
import pkgutil
import sys

from agent.cli import commands
from agent.cli.app import app
from connectors.errors import ConnectorError, InputError
from models.errors import FitFailed, NotEnoughData

for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}")


def main() -> None:
    try:
        app()
    except (InputError, NotEnoughData, FitFailed, ConnectorError, OSError) as error:
        sys.exit(f"pricepilot: {error}")
