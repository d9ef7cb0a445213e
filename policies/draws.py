"""Units of randomisation: SKUs that must always share a draw."""

import hashlib
from collections.abc import Sequence

from policies.limits import Item


def draw_groups(items: Sequence[Item]) -> dict[str, str]:
    """For each SKU, the first SKU among all joined to it by a listing or a pack family."""
    leader = {item.sku: item.sku for item in items}

    def find(sku: str) -> str:
        while leader[sku] != sku:
            sku = leader[sku]
        return sku

    first: dict[tuple[str, str], str] = {}
    for item in items:
        for kind, name in (("product", item.product), ("family", item.family)):
            if name is not None:
                low, high = sorted((find(item.sku), find(first.setdefault((kind, name), item.sku))))
                leader[high] = low
    return {sku: find(sku) for sku in leader}


def uniform(*key: object) -> float:
    """A draw from [0, 1) that depends on `key` alone, so any release on any machine replays it."""
    digest = hashlib.blake2b("/".join(map(str, key)).encode(), digest_size=6).digest()
    return int.from_bytes(digest) / 2**48
