"""ICDN, the integrable context-dependent demand network (Heredia and Roncel, arXiv:2605.22820).

`fitting` trains it and imports JAX. What it returns, `result.DemandMap`, needs only NumPy and Polars.
"""
