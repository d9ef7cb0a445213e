"""Planners for bundles, vouchers and sales, and what-if for any prices. They advise; none writes a price."""
