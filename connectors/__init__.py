"""Marketplaces and files to orders, listings and traffic; price writes; the simulated market."""
