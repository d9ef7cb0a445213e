"""MA-HCEM beside its peers, on simulated shops with known elasticities."""
