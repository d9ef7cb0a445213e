"""The same model in NumPyro, sampled by NUTS: the reference that the variational fit is held to."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import polars as pl
from jax import Array
from numpyro.diagnostics import effective_sample_size
from numpyro.distributions import Normal
from numpyro.infer import MCMC, NUTS

from models.curves import Floats
from models.mahcem.days import CALENDAR_SCALE
from models.mahcem.fitting import Fitting, Settings
from models.mahcem.pooling import PRIOR_WEIGHT
from models.mahcem.solver import Solver
from models.posterior.equation import Equation
from models.posterior.terms import SETTLED


def _standard(name: str, *shape: int) -> Array:
    return jnp.asarray(numpyro.sample(name, Normal().expand(shape).to_event(len(shape))))


def _walk(steps: Array) -> Array:
    return jnp.pad(steps.cumsum(axis=1), ((0, 0), (1, 0)))


def equation_model(solver: Solver, fitted: Equation) -> None:
    """Slopes, their scales, levels and day effects are sampled.

    Dispersions and the step sizes of levels and day effects stay at their fitted values.
    """
    problem, design, hierarchy, days = solver.problem, solver.design, solver.hierarchy, solver.days
    sharing, knots, count = hierarchy.sharing, design.knots, len(design.shop)

    scales = hierarchy.priors * jnp.exp(
        _standard("scales", *hierarchy.priors.shape) / np.sqrt(2 * PRIOR_WEIGHT)
    )
    effects = scales.ravel()[hierarchy.scale_of_effect] * _standard("effects", len(hierarchy.scale_of_effect))
    shared = (jnp.append(effects, 0.0)[sharing.effect] @ sharing.adder)[sharing.cell]
    own = jnp.sqrt(hierarchy.ungrouped @ (scales[sharing.own] ** 2).T) * _standard(
        "own", count, len(sharing.own)
    )
    slopes = numpyro.deterministic(
        "slopes", jnp.asarray(hierarchy.means + shared).at[:, sharing.own].add(own)
    )

    step = np.sqrt(np.exp(fitted.levels.log_step) * design.knot_days)
    walk = _walk(step[:, None] * _standard("steps", count, knots.count - 1))
    # Starts are well measured, so they are sampled as they are rather than as standard scores.
    start = numpyro.sample("start", Normal(slopes[:, 0], fitted.levels.start_scale).to_event(1))
    level = walk + (start - walk[np.arange(count), design.start_knot])[:, None]

    shops, (trend_step, shock_scale) = len(fitted.days.trend), fitted.days.scales
    trend = _walk(trend_step * np.sqrt(design.knot_days) * _standard("trend", shops, knots.count - 1))
    calendar = CALENDAR_SCALE * _standard("calendar", shops, len(days.calendar))
    day = jnp.hstack([calendar, trend - trend.mean(axis=1, keepdims=True)]) @ days.basis
    day += shock_scale * _standard("shocks", shops, knots.padded)

    predictor = level @ knots.interpolate(np.eye(knots.count)) + day[design.shop]
    predictor += jnp.einsum("sr,srp->sp", slopes[:, design.active], design.regressors)
    series, period = np.nonzero(problem.used)
    shape = tuple(jnp.asarray(values[series]) for values in fitted.shape)
    data = {name: jnp.asarray(values[problem.used]) for name, values in problem.data.items()}
    numpyro.factor(
        "sales", problem.likelihood(predictor[series, period + knots.span.start], shape, data).sum()
    )


def compare_with_nuts(panel: pl.DataFrame, draws: int = 1000, seed: int = 0) -> pl.DataFrame:
    """Each SKU's total elasticity by both methods. Keep the panel small: NUTS takes minutes."""
    fitting = Fitting(panel, Settings())
    posterior = fitting.run(None)

    def sample(name: str, key: Array) -> Floats:
        sampler = MCMC(NUTS(equation_model), num_warmup=draws // 2, num_samples=draws, progress_bar=False)
        with jax.enable_x64():
            sampler.run(key, Solver(fitting.problems[name]), posterior.equations[name])
        return np.asarray(sampler.get_samples()["slopes"])

    purchases_key, exposure_key = jax.random.split(jax.random.key(seed))
    purchases, slopes = posterior.equations["purchases"], sample("purchases", purchases_key)
    total = slopes @ purchases.weights(dict.fromkeys(SETTLED, 1.0))
    if "exposure" in posterior.equations:
        settled = posterior.equations["exposure"].weights(dict.fromkeys(SETTLED, 1.0))
        total += slopes[:, :, purchases.names.index("impressions")] * (
            sample("exposure", exposure_key) @ settled
        )
    return posterior.elasticities().select(
        "shop",
        "sku",
        "elasticity",
        "sd",
        nuts_elasticity=total.mean(axis=0),
        nuts_sd=total.std(axis=0),
        effective_draws=effective_sample_size(total[None]),
    )
