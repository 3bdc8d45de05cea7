"""A simple baseline for each of the poster's tasks: from the test tables to the hidden atoms' metrics."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import splu

from srlc.runtime import metrics

Tables = dict[str, pd.DataFrame]

FAINT = 1e-6
NEWTON_STEPS = 15
RIDGE = 0.02  # cross-validated on Jester's training users: near the best for both errors


def grid(table: pd.DataFrame) -> pd.DataFrame:
    return table.pivot(index=table.columns[0], columns=table.columns[1], values="value")


def label_propagation(test: Tables) -> dict[str, float]:
    """The harmonic solution. A faint pull to the class shares decides the papers that no label reaches."""
    seen, truth = grid(test["Label_obs"]), grid(test["Label_truth"])
    papers, n = truth.index.append(seen.index), len(truth)
    ends = tuple(papers.get_indexer(test["Link"][end]) for end in ("cited", "citing"))
    links = sparse.csr_array((np.ones(len(ends[0])), ends), (len(papers), len(papers)))
    ties = (links + links.T).sign()[:n]
    laplacian = sparse.diags_array(ties.sum(axis=1) + FAINT) - ties[:, :n]
    scores = splu(laplacian.tocsc()).solve(ties[:, n:] @ seen.to_numpy() + FAINT * seen.mean().to_numpy())
    wins = metrics.chance_of_winning(np.arange(n).repeat(scores.shape[1]), scores.round(4).ravel())
    return {"categorical_accuracy": float(wins @ truth.to_numpy().ravel() / n)}


def signed_degrees(test: Tables) -> dict[str, float]:
    """Logistic regression on ln(1 + count) of each end's links: in and out; trusting, distrusting and all.

    It is fitted to the observed signs, each fifth of them counted without that fifth.
    """

    def features(seen: pd.DataFrame, asked: pd.DataFrame) -> np.ndarray:
        counts = [
            links[side].value_counts().reindex(asked[end], fill_value=0)
            for links in (seen[seen.value == 1], seen[seen.value == 0], test["Knows"])
            for side in ("source", "target")
            for end in ("source", "target")
        ]
        return np.column_stack([np.ones(len(asked)), *np.log1p(counts)])

    observed, truth = test["Trusts_obs"], test["Trusts_truth"]
    parts = [part for _, part in observed.groupby(np.random.default_rng(0).integers(5, size=len(observed)))]
    x = np.vstack([features(observed.drop(part.index), part) for part in parts])
    y = pd.concat(parts).value.to_numpy()
    weights, ridge = np.zeros(x.shape[1]), np.diag(np.arange(x.shape[1]) > 0)
    for _ in range(NEWTON_STEPS):
        p = 1 / (1 + np.exp(-x @ weights))
        weights += np.linalg.solve(x.T * (p * (1 - p)) @ x + ridge, x.T @ (y - p) - ridge @ weights)
    return metrics.ranking(truth.value.to_numpy() == 1, features(observed, truth) @ weights)


def gaussian(test: Tables) -> dict[str, float]:
    """Each user's conditional mean, under the training users' sample mean and covariance plus a ridge."""
    history = grid(test["History"])
    mean, covariance = history.mean().to_numpy(), history.cov().to_numpy() + RIDGE * np.eye(history.shape[1])
    ratings, truth = (grid(test[name]).reindex(columns=history.columns) for name in ("Rating_obs", "Rating_truth"))
    predicted = []
    for own in ratings.reindex(truth.index).to_numpy():
        seen = ~np.isnan(own)
        predicted.append(mean + covariance[:, seen] @ np.linalg.solve(covariance[seen][:, seen], (own - mean)[seen]))
    hidden = truth.notna().to_numpy()
    return metrics.continuous(truth.to_numpy()[hidden], np.clip(predicted, 0, 1)[hidden])
