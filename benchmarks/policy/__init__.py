"""Benchmarks of the pricing policy, its limits, its monitors and its promotions."""
