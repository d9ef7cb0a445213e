"""What the daemon serves on its one port."""
