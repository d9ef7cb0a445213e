"""TikTok Shop Partner API."""

from connectors.marketplaces.connector import Marketplace
from connectors.marketplaces.tiktok.api import TikTokApi
from connectors.marketplaces.tiktok.catalogue import TikTokCatalogue
from connectors.marketplaces.tiktok.marketing import TikTokMarketing
from connectors.marketplaces.tiktok.orders import TikTokOrders

TIKTOK = Marketplace("TikTok Shop", TikTokApi, TikTokOrders, TikTokCatalogue, TikTokMarketing)
