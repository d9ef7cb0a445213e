"""Charts and self-contained HTML reports. No JavaScript library and no network: pages work as files."""
