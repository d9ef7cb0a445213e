"""Shops reached over a marketplace's API. What they share is here; each marketplace has its own package."""
