"""The marketplaces, by the name that a shop's settings use."""

from connectors.marketplaces.lazada import LAZADA
from connectors.marketplaces.shopee import SHOPEE
from connectors.marketplaces.tiktok import TIKTOK

MARKETPLACES = {"shopee": SHOPEE, "lazada": LAZADA, "tiktok": TIKTOK}
