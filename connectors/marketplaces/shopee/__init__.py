"""Shopee Open Platform, version 2."""

from connectors.marketplaces.connector import Marketplace
from connectors.marketplaces.shopee.api import ShopeeApi
from connectors.marketplaces.shopee.catalogue import ShopeeCatalogue
from connectors.marketplaces.shopee.marketing import ShopeeMarketing
from connectors.marketplaces.shopee.orders import ShopeeOrders

SHOPEE = Marketplace("Shopee", ShopeeApi, ShopeeOrders, ShopeeCatalogue, ShopeeMarketing)
