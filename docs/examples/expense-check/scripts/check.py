"""`check.py CLAIMS.csv` writes the claims that are over their category's limit to over-limit.csv."""

import json
import sys
from pathlib import Path

import pandas as pd

limits = json.loads((Path(__file__).parents[1] / "references" / "limits.json").read_text())
claims = pd.read_csv(sys.argv[1])
claims["limit"] = claims["category"].str.strip().str.lower().map(limits)
over = claims[claims["amount"] > claims["limit"]]
over.to_csv("over-limit.csv", index=False)
print(f"Over a limit: {len(over)} of {len(claims)} claims. Without a known limit: {claims['limit'].isna().sum()}.")
if len(over):
    print(over.to_string(index=False))
