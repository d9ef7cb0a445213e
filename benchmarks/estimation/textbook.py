"""The hierarchical negative-binomial model of the NumPyro tutorials: AutoNormal, Adam, 2,000 steps."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import polars as pl
from numpyro.infer import SVI, Trace_ELBO, init_to_median
from numpyro.infer.autoguide import AutoNormal

from benchmarks.estimation.peers import design

_STEPS = 2000


def _model(data: dict[str, jax.Array], categories: int) -> None:
    shop = numpyro.sample("shop", dist.Normal(-2.0, 1.0))
    between = numpyro.sample("between", dist.HalfCauchy(1.0))
    with numpyro.plate("categories", categories):
        category = numpyro.sample("category", dist.Normal(shop, between))
        within = numpyro.sample("within", dist.HalfCauchy(1.0))
    with numpyro.plate("skus", len(data["category"])):
        slope = numpyro.sample("slope", dist.Normal(category[data["category"]], within[data["category"]]))
        level = numpyro.sample("level", dist.Normal(0.0, 1.0))
    effects = numpyro.sample("effects", dist.Normal(0.0, 1.0).expand([data["controls"].shape[1]]).to_event())
    concentration = numpyro.sample("concentration", dist.LogNormal(1.0, 1.0))
    log_lift = level[data["code"]] + slope[data["code"]] * data["x"] + data["controls"] @ effects
    with numpyro.plate("rows", len(log_lift)):
        demand = dist.NegativeBinomial2(data["mean"] * jnp.exp(log_lift), concentration)
        numpyro.sample("units", demand, obs=data["units"])


# One jitted loop with the data as arguments, so that a refit is not charged for compiling.
@partial(jax.jit, static_argnames="categories")
def _fit(data: dict[str, jax.Array], categories: int) -> Any:
    model = partial(_model, categories=categories)
    optimiser = numpyro.optim.Adam(lambda step: 0.05 * 0.1 ** (step / _STEPS))
    svi = SVI(model, AutoNormal(model, init_loc_fn=init_to_median), optimiser, Trace_ELBO())
    start = svi.init(jax.random.key(0), data)
    return svi.get_params(jax.lax.fori_loop(0, _STEPS, lambda _, state: svi.update(state, data)[0], start))


def hierarchical(panel: pl.DataFrame) -> pl.DataFrame:
    data = design(panel)
    arrays = {name: data.column(name) for name in ("code", "x", "mean", "units")}
    arrays |= {"controls": data.controls, "category": data.category}
    params = _fit(jax.tree.map(jnp.asarray, arrays), int(data.category.max()) + 1)
    return data.table(
        np.asarray(params["slope_auto_loc"], float), np.asarray(params["slope_auto_scale"], float)
    )
