"""The authors' `icdn` package at its defaults on a weekly panel with `x_deal`, on one thread.

It needs PyTorch and over 20 minutes, so it runs on its own, in an environment with `icdn==1.2.0`:

    python -m benchmarks.icdn.package orange-juice.csv.gz 1992-05-21 > package.json
"""

import json
import sys
import time

import numpy as np
import pandas as pd
import torch
from icdn import ICDNConfig, ICDNModel, PanelSchema

KEYS = ["shop", "sku", "week"]


def main(path: str, start: str) -> None:
    torch.set_num_threads(1)
    panel = pd.read_csv(path, parse_dates=["date"])
    panel["week"] = (panel["date"] - panel["date"].min()).dt.days // 7
    schema = PanelSchema(store="shop", product="sku", period="week", promo="x_deal")
    model = ICDNModel(ICDNConfig(schema=schema, verbose=False))

    began = time.process_time()
    model.fit(panel[panel["date"] < start])
    seconds = time.process_time() - began
    print(f"trained in {seconds:.0f} s of CPU", file=sys.stderr)

    # Its stored lags end at its own 80% cut, so it is given all history and scored on the later weeks.
    scores = model.score(panel)[[*KEYS, "predicted_log_demand"]]
    later = panel[panel["date"] >= start].merge(scores.astype(panel.dtypes[KEYS]), on=KEYS)
    error = later["predicted_log_demand"] - np.log(later["units"])
    own = model.elasticities().query("kind == 'own'")["elasticity"]
    result = {
        "cpu_seconds": round(seconds),
        "rows": len(later),
        "rmse": round(float(np.sqrt((error**2).mean())), 3),
        "own_elasticity": [round(float(own.min()), 2), round(float(own.max()), 2)],
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main(*sys.argv[1:])
