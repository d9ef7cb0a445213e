"""The context encoder, its heads and the attention over rivals. Tokens hold no current price."""

from dataclasses import replace
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np

from models.icdn.surface import KNOTS, Array, Surface

KINSHIP = 4  # same listing, closeness in price, share of the category, evidence of switching
_WIDTHS = (48, 24)
_KEY = 8
_KINSHIP_SCALE = 4.0  # few weights, strong evidence: they may move faster than the rest
HEADS = 5
_OWN = 3 + KNOTS  # level, steepness, category effect, and steepness by knot
_PAIR = 1 + KNOTS + KNOTS**2  # cross slope, by knot, and the interaction


class Context(NamedTuple):
    """Rows of one product (slot 0) with its rivals (the other slots) in the same shop and period."""

    tokens: Array  # [row, slot, feature]
    labels: Array  # [row, slot, label] rows of the embedding table; 0 is unknown
    kinship: Array  # [row, rival, KINSHIP]
    present: Array  # [row, rival]
    start: Array  # [row, 3] the pooled model's level, steepness and category effect
    earned: Array  # [row, slot + 1] the log prices, then the index, at which that level was earned


class Network(eqx.Module):
    """The heads start at zero, so an untrained network is the pooled log-linear model."""

    embedding: Array
    weights: tuple[Array, ...]
    biases: tuple[Array, ...]
    own_head: Array
    pair_heads: Array  # an affine map of [h_i; h_j], kept as its two halves
    kinship_head: Array
    query: Array
    key: Array
    kinship_bonus: Array

    @classmethod
    def create(cls, features: int, labels: int, rng: np.random.Generator) -> "Network":
        def normal(rows: int, columns: int) -> Array:
            return rng.normal(0, rows**-0.5, (rows, columns)).astype(np.float32)

        def zeros(*shape: int) -> Array:
            return np.zeros(shape, np.float32)

        hidden = _WIDTHS[-1] + 1
        return cls(
            embedding=zeros(labels, _WIDTHS[0]),
            weights=tuple(map(normal, (features, *_WIDTHS), _WIDTHS)),
            biases=tuple(map(zeros, _WIDTHS)),
            own_head=zeros(hidden, _OWN),
            pair_heads=zeros(2, hidden, _PAIR),
            kinship_head=zeros(KINSHIP),
            query=normal(hidden, _KEY),
            key=normal(hidden, _KEY),
            kinship_bonus=np.log(np.expm1([1.0, 0.3, 1.0, 1.0], dtype=np.float32)),
        )

    def scaled(self, trust: Array) -> "Network":
        """With each of the HEADS times its `trust`: level, own slope, category, kinship and pairs."""
        return replace(
            self,
            own_head=self.own_head * trust[np.array([0, 1, 2] + [1] * KNOTS)],
            kinship_head=self.kinship_head * trust[3],
            pair_heads=self.pair_heads * trust[4],
        )

    def encode(self, context: Context) -> Array:
        """[row, slot, width + 1]; the last entry is a constant that gives the heads their bias."""
        rows, slots, _ = context.tokens.shape
        labels = context.labels.reshape(rows * slots, -1)
        hidden = context.tokens.reshape(rows * slots, -1)
        embedded = (self.embedding[labels] * (labels > 0)[..., None]).sum(1)
        for depth, (weight, bias) in enumerate(zip(self.weights, self.biases, strict=True)):
            hidden = jax.nn.gelu(hidden @ weight + bias + (0 if depth else embedded))
        return jnp.pad(hidden, ((0, 0), (0, 1)), constant_values=1).reshape(rows, slots, -1)

    def affinity(self, context: Context, hidden: Array) -> Array:
        """Attention scores, [row, rival]."""
        match = ((hidden[:, :1] @ self.query) * (hidden[:, 1:] @ self.key)).sum(-1) / _KEY**0.5
        return match + context.kinship @ jax.nn.softplus(self.kinship_bonus)

    def __call__(self, context: Context) -> Surface:
        hidden = self.encode(context)
        scores = jnp.where(context.present, self.affinity(context, hidden), -1e9)
        attention = jax.nn.softmax(scores) * context.present
        own = hidden[:, 0] @ self.own_head
        pair = hidden[:, :1] @ self.pair_heads[0] + hidden[:, 1:] @ self.pair_heads[1]
        slope = pair[..., :1] + _KINSHIP_SCALE * context.kinship @ self.kinship_head[:, None]
        level, steepness, category = (context.start + own[:, :3]).T
        cross = attention[..., None] * (slope + pair[..., 1 : 1 + KNOTS])
        # New slopes turn about recent prices, where the level is known, and so leave the level alone.
        turn = (
            (jnp.exp(context.start[:, 1]) - jnp.exp(steepness)) * context.earned[:, 0]
            + (cross[..., 1] * context.earned[:, 1:-1]).sum(1)
            + own[:, 2] * context.earned[:, -1]
        )
        return Surface(
            level=level - turn,
            steepness=steepness[:, None] + own[:, 3:],
            cross=cross,
            interaction=(attention[..., None] * pair[..., 1 + KNOTS :]).reshape(*scores.shape, KNOTS, KNOTS),
            category=category,
        )
