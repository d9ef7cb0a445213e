"""Posterior, economics and limits to prices, experiments and offers. As pure as `models`."""
