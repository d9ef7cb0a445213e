"""Panel to demand map, and panel to forecasts."""

from dataclasses import dataclass
from datetime import date

import equinox as eqx
import jax
import numpy as np
import polars as pl
from scipy import special
from threadpoolctl import threadpool_limits

from models.curves import Floats
from models.errors import FitFailed
from models.icdn import training
from models.icdn.ensemble import MEMBERS, Ensemble, Progress, train_ensemble
from models.icdn.history import History
from models.icdn.needs import require_enough
from models.icdn.network import Network
from models.icdn.pooled import fit_pooled
from models.icdn.refine import CATEGORY, INTERVAL, OWN, RIVALS, Corrections, Noise, correct, regressors
from models.icdn.result import DemandMap, Memory
from models.icdn.samples import Samples
from models.icdn.surface import Surface
from models.icdn.tokens import Tokens

_CONTEXTS = 16
_SETTLING_SPREAD = 0.4  # SKUs differ in what time adds to their slope, by about this share of it


def _silent(_: float) -> None:
    """The default for `progress`, which is told the share of training done."""


def fit(
    panel: pl.DataFrame, previous: DemandMap | None = None, *, seed: int = 0, progress: Progress = _silent
) -> DemandMap:
    """Give it the whole history. `previous` is only a warm start, so no day is counted twice."""
    learned = _learn(History.of(panel), previous.memory if previous else None, seed, progress)
    result = _summarise(learned)
    if not all(np.isfinite(part).all() for part in result.surface):
        raise FitFailed("ICDN's training gave numbers that are not finite.")
    return result


def backtest(
    panel: pl.DataFrame, start: date, *, seed: int = 0, progress: Progress = _silent
) -> pl.DataFrame:
    """Trains once before `start`, then forecasts each later row from earlier sales and its own offer."""
    history = History.of(panel, until=start)
    learned = _learn(history, None, seed, progress)
    samples, graph = learned.ensemble.samples, learned.ensemble.graph
    series, period = np.nonzero(history.listed & (np.arange(len(history.dates)) >= history.known))
    cells = np.ravel_multi_index((series, period), history.units.shape)
    moves = regressors(samples, graph, np.arange(len(history.series)))[series, period]
    log_demand = learned.ensemble.log_demand(cells) + (moves * learned.corrections.mean[series]).sum(1)
    doubt, in_stock = samples.tokens.doubt.take(cells), history.offered.take(cells)
    quantiles = {
        name: in_stock * learned.noise.quantile(level, log_demand, doubt)
        for name, level in ({"median": 0.5} | INTERVAL).items()
    }
    units = np.where(history.recorded.take(cells), history.units.take(cells), np.nan)
    return (
        history.series[series]
        .select(pl.Series("date", history.dates).gather(period), "shop", "sku")
        .with_columns(units=units, mean=in_stock * learned.noise.mean(log_demand, doubt), **quantiles)
        .fill_nan(None)
        .sort("date", "shop", "sku")
    )


@dataclass(frozen=True)
class _Learned:
    ensemble: Ensemble
    noise: Noise
    corrections: Corrections
    warm: bool


def _learn(history: History, memory: Memory | None, seed: int, progress: Progress) -> _Learned:
    require_enough(history)
    with threadpool_limits(1, "blas"):  # its matrices are too small to gain from a second thread
        pooled = fit_pooled(history)
        tokens = Tokens.of(history, pooled, memory.vocabulary if memory else ())
        samples = Samples(history, pooled, tokens)
        previous = _recall(memory, tokens) if memory else None
        ensemble = train_ensemble(samples, previous, seed, progress)
        held_out, usable = ensemble.held_out_log_demand(), history.usable
        noise = Noise.of(history.units[usable], held_out[usable], tokens.doubt[usable])
        corrections = correct(samples, ensemble.graph, noise.mean(held_out, tokens.doubt), noise.variance)
    return _Learned(ensemble, noise, corrections, warm=previous is not None)


def _named_weights(networks: list[Network]) -> dict[str, Floats]:
    return {jax.tree_util.keystr(path): leaf for path, leaf in jax.tree.leaves_with_path(networks)}


def _recall(memory: Memory, tokens: Tokens) -> list[Network] | None:
    """The stored networks, unless the panel's columns or the network's shape have changed since."""
    stored = list(memory.weights.values())
    fresh = [Network.create(len(tokens.names), len(stored[0]), np.random.default_rng(0))] * MEMBERS
    shapes = jax.tree.map(np.shape, _named_weights(fresh))
    if memory.features != tokens.names or shapes != jax.tree.map(np.shape, memory.weights):
        return None
    more_rows = ((0, tokens.label_rows - len(stored[0])), (0, 0))
    return [
        eqx.tree_at(lambda n: n.embedding, network, np.pad(network.embedding, more_rows))
        for network in jax.tree.unflatten(jax.tree.structure(fresh), stored)
    ]


def _usual_surfaces(ensemble: Ensemble) -> Surface:
    """Each network's coefficients averaged over recent contexts, [member, series, ...]."""
    cells = ensemble.samples.recent_cells(_CONTEXTS)
    each = [
        training.read(training.surfaces, network, ensemble.samples, cells.ravel(), ensemble.graph)[0]
        for network in ensemble.networks
    ]
    return Surface(
        *(
            np.stack([part.reshape(*cells.shape, *part.shape[1:]).mean(1, dtype=float) for part in parts])
            for parts in zip(*each, strict=True)
        )
    )


def _jackknife_sd(by_member: Floats) -> Floats:
    return np.asarray(np.sqrt((MEMBERS - 1) * by_member.var(0)))


def _negative_quantile(level: float, centre: Floats, sd: Floats) -> Floats:
    """Of a normal cut off at zero. SciPy's `truncnorm` would add half a second of imports."""
    return np.asarray(centre + sd * special.ndtri_exp(np.log(level) + special.log_ndtr(-centre / sd)))


def _summarise(learned: _Learned) -> DemandMap:
    ensemble, fix = learned.ensemble, learned.corrections
    history, pooled, tokens = ensemble.samples.history, ensemble.samples.pooled, ensemble.samples.tokens
    members = _usual_surfaces(ensemble)
    shared = Surface(*(part.mean(0) for part in members))
    # At the usual price only the middle knot counts.
    own, cross = -np.exp(members.steepness[..., 1]), members.cross[..., 1]
    centre = own.mean(0) + fix.mean[:, OWN] + pooled.settling
    shop_wide = np.hypot(pooled.lasting_sd, _SETTLING_SPREAD * pooled.settling)
    sd = np.sqrt(_jackknife_sd(own) ** 2 + fix.sd[:, OWN] ** 2 + shop_wide**2)
    estimates = {
        name: _negative_quantile(level, centre, sd)
        for name, level in ({"elasticity": 0.5} | INTERVAL).items()
    }
    real = ensemble.graph.real
    # Standing offers and ads belong to an ordinary period; the median leaves campaigns out.
    standing = np.median(pooled.promotion[:, -_CONTEXTS:], axis=1)
    surface = Surface(
        level=np.log(learned.noise.mean(tokens.latest_level + standing, 0.0)),
        steepness=shared.steepness - shared.steepness[:, 1:2] + np.log(-estimates["elasticity"])[:, None],
        cross=shared.cross + (real * fix.mean[:, RIVALS])[..., None],
        interaction=shared.interaction,
        category=shared.category + fix.mean[:, CATEGORY],
    )
    series = history.series.with_columns(
        **estimates,
        sd=sd,
        level_sd=np.sqrt(tokens.doubt[:, -1]),
        prior_share=fix.prior_share[:, OWN],
        on_sale=history.on_sale,
        group=history.category.group,
        share=history.category.weight,
        category_sd=np.hypot(_jackknife_sd(members.category), fix.sd[:, CATEGORY]),
    )
    return DemandMap(
        columns={column.name: np.array(column.to_list()) for column in series},
        coefficients=surface._asdict(),
        knots=history.knots,
        rival=ensemble.graph.rival,
        cross_sd=np.where(real, np.hypot(_jackknife_sd(cross), fix.sd[:, RIVALS]), 0),
        last_day=history.dates[-1].toordinal(),
        period_days=history.period_days,
        warm=learned.warm,
        coverage=learned.noise.coverage,
        memory=Memory(tokens.names, tokens.vocabulary, _named_weights(ensemble.networks)),
    )
