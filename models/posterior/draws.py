"""Joint draws of the demand curves."""

import zlib
from collections.abc import Mapping, Sequence

import numpy as np

from models.curves import BundleResponse, Codes, DemandCurves, Floats, Neighbours
from models.posterior.equation import Equation
from models.posterior.features import Context
from models.posterior.terms import BUNDLE, SETTLED

Sums = dict[str, Mapping[str, float]]
LEVEL = "level"
_PLAIN = ("bend", "voucher", "campaign", "flash", *BUNDLE)


def draw_curves(
    equations: dict[str, Equation],
    context: Context,
    series: Codes,
    skus: Sequence[str],
    draws: int,
    seed: int,
) -> DemandCurves:
    """Each SKU has a noise stream of its own, so a seed's draws change only as the posterior does."""
    streams = [np.random.default_rng([seed, zlib.crc32(sku.encode()), 1]) for sku in skus] if draws else []

    def sample(name: str, sums: Sums) -> dict[str, Floats]:
        shared = np.random.default_rng([seed, zlib.crc32(name.encode())])
        return _sample(equations[name], sums, series, draws, shared, streams)

    sums: Sums = {name: {name: 1.0} for name in _PLAIN}
    sums |= {"elasticity": dict.fromkeys(SETTLED, 1.0), LEVEL: {}}
    slopes = sample("purchases", sums | {name: {name: 1.0} for name in context.group})
    slopes[LEVEL] += _usual_advertising(equations["purchases"], context)[series]
    if "exposure" in equations:
        exposure, passed_on = sample("exposure", sums), equations["purchases"].mean("impressions")[series]
        exposure[LEVEL] += (
            _usual_advertising(equations["exposure"], context) - context.centre["impressions"]
        )[series]
        for name, values in exposure.items():
            slopes[name] += passed_on * values
    take_up = sample("take_up", {LEVEL: {}} | {name: {name: 1.0} for name in BUNDLE[1:]})

    return DemandCurves(
        skus=tuple(skus),
        usual_price=context.usual_price[series],
        lowest_seen=context.lowest_price[series],
        highest_seen=context.highest_price[series],
        dispersion=np.exp(equations["purchases"].shape[0, series]),
        base_units=np.exp(slopes[LEVEL]),
        elasticity=slopes["elasticity"],
        bend=slopes["bend"],
        voucher=slopes["voucher"],
        campaign=slopes["campaign"],
        flash=slopes["flash"],
        bundle=BundleResponse(
            orders=np.stack([slopes[name] for name in BUNDLE], axis=-1),
            take_up=np.stack([*take_up.values()], axis=-1),
        ),
        neighbours=tuple(
            Neighbours(
                np.unique(group[series], return_inverse=True)[1], context.weight[name][series], slopes[name]
            )
            for name, group in context.group.items()
        ),
    )


def _usual_advertising(equation: Equation, context: Context) -> Floats:
    return sum((equation.mean(name) * level for name, level in context.recent.items()), np.zeros(1))


def _sample(
    equation: Equation,
    sums: Sums,
    series: Codes,
    draws: int,
    shared: np.random.Generator,
    streams: list[np.random.Generator],
) -> dict[str, Floats]:
    """[draw, series] for each weighted sum of slopes; the one named `LEVEL` adds the present level."""
    slopes, present, level = equation.slopes, equation.present, list(sums).index(LEVEL)
    weights = np.tile(np.stack([equation.weights(terms) for terms in sums.values()]), (len(series), 1, 1))
    values = weights @ slopes.mean[series, :, None]
    values[:, level, 0] += present.mean[series]
    if draws:
        weights[:, level] -= present.gain[series]
        size = (len(slopes.sharing.own) + 1, draws)
        noise = np.stack([stream.standard_normal(size, np.float32) for stream in streams])
        shared_noise = shared.standard_normal((len(slopes.blur) + len(slopes.shared_covariance), draws)).T
        values = values + slopes.deviations(weights, series, shared_noise, noise[:, 1:])
        values[:, level] += np.sqrt(present.variance[series, None]) * noise[:, 0]
    return dict(zip(sums, np.ascontiguousarray(values.transpose(1, 2, 0)), strict=True))
