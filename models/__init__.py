"""Panel to posterior. No clock, database, network or config file."""
