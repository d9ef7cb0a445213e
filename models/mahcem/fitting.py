"""Panel to posterior: up to three equations, each by the same solver."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit, logit
from threadpoolctl import ThreadpoolController

from models.curves import Codes, Floats
from models.errors import FitFailed
from models.mahcem import likelihood
from models.mahcem.evidence import evidence_shares
from models.mahcem.problem import Problem
from models.mahcem.selection import usable_rows
from models.mahcem.solver import Solution, Solver
from models.mahcem.warm import resume
from models.panel import EPOCH, Grid, Mask, Table
from models.posterior import FitReport, FleetPrior, Posterior
from models.posterior.features import build_features, drift_features, learn_context, listings
from models.posterior.price_model import cross_fit
from models.posterior.terms import CONVERSION, EXPOSURE, OTHER_CONTROL, SETTLED, TAKE_UP, TOTAL, Terms

MIN_TRAFFIC_SHARE = 0.3
_THREADS = ThreadpoolController()


@dataclass(frozen=True)
class Settings:
    history_days: int = 1100
    ad_lag_weights: tuple[float, ...] | None = None  # from lag 0; by default, a decay over about three days
    without: frozenset[str] = frozenset()  # for ablations: terms to leave at their priors, or "level"


def fit(
    panel: pl.DataFrame,
    previous: Posterior | None = None,
    settings: Settings = Settings(),
    prior: FleetPrior | None = None,
) -> Posterior:
    """Fit MA-HCEM to the whole history.

    `previous` only shortens the way, so no day counts twice and old days can be revised.
    """
    # The matrices are small: a second BLAS thread costs more than it gives.
    with _THREADS.limit(limits=1, user_api="blas"):
        fitting = Fitting(panel, settings, prior)
        if previous is not None and previous.period_days == fitting.grid.period_days:
            try:
                return fitting.run(previous)
            except FitFailed:
                pass  # the stored state may be the cause
        return fitting.run(None)


class Fitting:
    def __init__(self, panel: pl.DataFrame, settings: Settings, prior: FleetPrior | None = None) -> None:
        self.settings, self.prior = settings, prior
        self.grid = grid = Grid.of(panel, settings.history_days)
        self.features, self.context = build_features(grid, learn_context(grid, settings.ad_lag_weights or ()))
        self.features |= drift_features(self.features["price"], grid.period_days)
        self.used, self.stay = usable_rows(grid)
        self.features["predicted_price"], self.price_weights = cross_fit(grid, self.features, self.used)
        self.groups = _pools(grid)
        self.problems: dict[str, Problem] = {}

        self.units = np.maximum(grid.column("units"), 0)
        self.size = np.maximum(grid.column("bundle_min_qty"), 1)
        in_bundles = np.where(self.size > 1, grid.column("bundle_units", np.nan).clip(0, self.units), 0)
        self.unsplit = np.isnan(in_bundles)
        self.bundles = np.nan_to_num(in_bundles) / self.size
        self.purchases = self.units - self.bundles * (self.size - 1)

    def run(self, previous: Posterior | None) -> Posterior:
        grid = self.grid
        source = None if previous is None else previous.places(grid.series)
        equations = {}

        def solve(name: str, problem: Problem) -> tuple[Solver, Solution]:
            self.problems[name] = problem
            solver = Solver(problem)
            state = solver.start()
            if previous is not None and source is not None and name in previous.equations:
                state = resume(
                    state, solver.design.names, solver.design.shop, previous.equations[name], source
                )
            try:
                solution = solver.solve(state)
            except np.linalg.LinAlgError as error:
                raise FitFailed(f"The fit broke down numerically: {error}") from error
            equations[name] = solution.equation
            return solver, solution

        exposure = self.exposure_problem()
        expected_impressions = None if exposure is None else solve("exposure", exposure)[1].predictor
        take_up = expit(solve("take_up", self.take_up_problem())[1].predictor)
        solver, solution = solve("purchases", self.purchases_problem(take_up, expected_impressions))

        other = np.zeros(len(grid.series)) if exposure is None else equations["exposure"].variance(*SETTLED)
        categories = grid.series.get_column("category", default=pl.Series([None] * len(other)))
        return Posterior(
            shops=tuple(grid.shops),
            skus=tuple(grid.skus),
            categories=tuple(categories.cast(pl.String).fill_null("")),
            last_day=(grid.dates[-1] - EPOCH).days,
            period_days=grid.period_days,
            context=self.context,
            price_weights=self.price_weights,
            equations=equations,
            shares=evidence_shares(solution.equation, solution.evidence, solver.hierarchy, other),
            surprise=solution.surprise[
                :, list(solver.hierarchy.sharing.own).index(solver.design.names.index("price"))
            ],
            report=FitReport(solution.equation.passes, previous is not None, int(self.used.sum())),
        )

    def exposure_problem(self) -> Problem | None:
        impressions = self.grid.column("impressions", np.nan)
        used = self.used & (impressions >= 0)
        if not (impressions[used] > 0).sum() > MIN_TRAFFIC_SHARE * self.used.sum():
            return None
        return self._problem("exposure", EXPOSURE, {"count": np.nan_to_num(impressions)}, used)

    def take_up_problem(self) -> Problem:
        used = self.used & (self.size > 1) & ~self.unsplit & (self.purchases > 0)
        problem = self._problem("take_up", TAKE_UP, {"count": self.bundles, "trials": self.purchases}, used)
        share = ((self.bundles * used).sum(1, dtype=float) + 0.3) / ((self.purchases * used).sum(1) + 1)
        return replace(
            problem,
            likelihood=likelihood.take_up,
            shape_parameters=0,
            first_guess=logit(share),
            knot_days=112,
            daily_step=0.01,
            start_scale=0.5,
        )

    def purchases_problem(self, take_up: Table, expected_impressions: Table | None) -> Problem:
        """Purchases count a bundle once. Where only units are known, the likelihood is the mixture."""
        data = {"count": self.purchases}
        if self.stay is not None:
            data["stay"] = self.stay
        if (self.unsplit & self.used).any():
            data["size"] = np.where(self.unsplit, self.size, np.float32(1))
            data["offset"] = np.log1p(take_up * (data["size"] - 1))
        if expected_impressions is None:
            return self._problem("purchases", TOTAL, data, self.used)
        impressions = self.grid.column("impressions", np.nan)
        seen = np.where(impressions >= 0, np.log(np.abs(impressions) + 0.5), expected_impressions)
        self.context.centre["impressions"] = centre = _mean_where(seen, self.used, empty=seen[:, -1])
        self.features["impressions"] = seen - centre[:, None].astype(np.float32)
        return self._problem("purchases", CONVERSION, data, self.used)

    def _problem(self, name: str, terms: Terms, data: dict[str, Table], used: Mask) -> Problem:
        without = self.settings.without
        if name != "take_up":
            terms = terms | dict.fromkeys(self.context.other_controls, OTHER_CONTROL)
        if self.prior is not None:
            terms = self.prior.apply(name, terms)
        count = data["count"]
        # Halfway between the mean and the geometric mean, so that one huge order is no bad start.
        typical = np.sqrt(_mean_where(count, used) * np.expm1(_mean_where(np.log1p(np.abs(count)), used)))
        problem = Problem(
            grid=self.grid,
            terms=terms,
            features={term: values for term, values in self.features.items() if term not in without},
            groups=self.groups,
            likelihood=likelihood.counts,
            data=data,
            used=used,
            shape_parameters=1 + ("size" in data),
            first_guess=np.log(typical + 0.5 / (used.sum(axis=1) + 1)),
        )
        return replace(problem, daily_step=1e-5) if "level" in without else problem


def _mean_where(values: Table, used: Mask, empty: Table | float = 0.0) -> Floats:
    rows = used.sum(axis=1)
    return np.where(rows > 0, (values * used).sum(axis=1, dtype=float) / np.maximum(rows, 1), empty)


def _pools(grid: Grid) -> dict[str, Codes]:
    shop = grid.groups("shop")
    if shop.max() == 0:
        return {"category": grid.groups("category"), "family": listings(grid)}
    return {"category": grid.groups("category"), "shop": shop, "family": grid.groups("sku")}
