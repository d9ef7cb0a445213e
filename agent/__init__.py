"""The daemon: cycle, store, scheduler, console, metrics and command line."""
