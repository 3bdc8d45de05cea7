import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def cinema():
    """Users whose label follows their action dramas and their job, and `taste`, which follows unlisted movie traits."""
    rng = np.random.default_rng(0)
    likes = rng.random((600, 40)) < 0.3
    action, drama, jobs = np.arange(40) < 20, np.arange(40) % 2 == 0, rng.choice(["cook", "doctor", "pilot"], 600)

    def labels(log_odds):
        return pd.DataFrame({"user": range(600), "value": (log_odds + rng.logistic(size=600) > 0).astype(int)})

    return {
        "likes": pd.DataFrame(np.argwhere(likes), columns=["user", "movie"]),
        "action": pd.DataFrame({"movie": np.flatnonzero(action)}),
        "drama": pd.DataFrame({"movie": np.flatnonzero(drama)}),
        "job": pd.DataFrame({"user": range(600), "job": jobs}),
        "male": labels(likes[:, action & drama].sum(axis=1) - 3.5 + 1.5 * (jobs == "pilot")),
        "taste": labels(likes @ np.where(np.arange(40) % 4 < 2, 1.0, -1.0)),
    }
