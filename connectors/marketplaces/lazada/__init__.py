"""Lazada Open Platform."""

from connectors.marketplaces.connector import Marketplace
from connectors.marketplaces.lazada.api import LazadaApi
from connectors.marketplaces.lazada.catalogue import LazadaCatalogue
from connectors.marketplaces.lazada.marketing import LazadaMarketing
from connectors.marketplaces.lazada.orders import LazadaOrders

LAZADA = Marketplace("Lazada", LazadaApi, LazadaOrders, LazadaCatalogue, LazadaMarketing)
