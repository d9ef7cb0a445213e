import numpy as np
from scipy.special import comb, softmax
from scipy.stats import multivariate_normal

from models.attribution import regimes
from models.attribution.noise import Noise
from models.attribution.regimes import draw_starts, trend_basis


def test_draws_match_the_posterior_found_by_listing_every_split(monkeypatch):
    monkeypatch.setattr(regimes, "_RANDOM_CANDIDATES", 8)
    monkeypatch.setattr(regimes, "_JUMP_CANDIDATES", 3)
    rng, rows = np.random.default_rng(1), 16
    time, noise = np.linspace(-1.7, 1.7, rows), Noise(0.4, 0.26)
    rest = rng.normal(0, 0.3, rows) + 1.2 * (np.arange(rows) >= 8)
    splits = [(0,), *((0, a) for a in range(5, 12)), (0, 5, 10), (0, 5, 11), (0, 6, 11)]

    def log_posterior(starts):
        basis, colour = trend_basis(time, starts, rows), np.linalg.inv(noise.whiten(np.eye(rows), starts))
        likelihood = multivariate_normal(cov=basis @ basis.T + colour @ colour.T).logpdf(rest)
        breaks = len(starts) - 1
        return likelihood + breaks * np.log(regimes._ODDS_OF_ONE_MORE) - np.log(comb(rows - 1, breaks))

    exact = softmax([log_posterior(np.array(split)) for split in splits])
    starts, counts = np.array([0]), np.zeros(len(splits))
    for _ in range(2500):
        starts = draw_starts(rng, rest, time, noise, starts)
        counts[splits.index(tuple(starts))] += 1
    assert exact.max() < 0.9
    np.testing.assert_allclose(counts / counts.sum(), exact, atol=0.05)
