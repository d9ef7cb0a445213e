"""The database: SQLite by default, PostgreSQL by URL. `tables` has the schema, `series` the bulk history."""

from agent.store import access
from agent.store.database import Store

__all__ = ["Store", "access"]
