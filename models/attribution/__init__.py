"""Ad carry-over and trend regimes. `result` loads without JAX; `fitting` and `shop` need it."""
