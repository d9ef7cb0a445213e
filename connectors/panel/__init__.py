"""From order lines to the panel that the models read. Pure functions over frames."""
