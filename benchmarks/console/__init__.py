"""Times the console and the API over real HTTP, and the commands that share their services."""
