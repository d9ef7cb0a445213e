"""ICDN beside its peers: `python -m benchmarks.icdn --help`."""
