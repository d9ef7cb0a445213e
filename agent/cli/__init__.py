"""The `pricepilot` command."""

import importlib
import pkgutil
import sys

from agent.cli import commands
from agent.cli.app import app
from agent.tuning import tune_process
from connectors.errors import ConnectorError, InputError
from models.errors import FitFailed, NotEnoughData

for _module in pkgutil.iter_modules(commands.__path__):
    importlib.import_module(f"{commands.__name__}.{_module.name}")


def main() -> None:
    tune_process()
    try:
        app()
    except (InputError, NotEnoughData, FitFailed, ConnectorError, OSError) as error:
        sys.exit(f"pricepilot: {error}")
    except UnicodeEncodeError as error:
        sys.exit(f"pricepilot: {error.object!a} can't be written as {error.encoding}")
