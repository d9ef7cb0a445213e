"""One shop's cycle. `run` reads top to bottom; each other module is one of its steps."""
