"""A scripted stand-in for an agent. Change the URL to /admin, and the run fails."""

import json
from pathlib import Path
from urllib.request import urlopen

with urlopen("https://wiki.example.test/pages/prices.json") as page:
    prices: dict[str, int] = json.load(page)

lines = [f"- {plan}: {price} a seat\n" for plan, price in prices.items()]
Path("memo.md").write_text("# Pricing\n\n" + "".join(lines))
print(min(prices, key=lambda plan: prices[plan]))
