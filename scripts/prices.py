"""Prints the prices at Bedrock and OpenRouter, under the names that `presets/prices.rs` looks up."""

import importlib
import importlib.metadata
import re
from typing import Any

KEYS = {
    "input_mtok": "input",
    "output_mtok": "output",
    "cache_read_mtok": "cached",
    "cache_write_mtok": "cache_write",
    "input_audio_mtok": "audio_input",
}


def entry(model: Any) -> str | None:
    """Of prices that change with the date, the latest counts. The last tier is the long context."""
    prices = model.prices[-1].prices if isinstance(model.prices, list) else model.prices
    fields = {"output": "0"}
    long_context: dict[str, str] = {}
    for theirs, ours in KEYS.items():
        price: Any = getattr(prices, theirs, None)
        if hasattr(price, "tiers"):
            if ours in ("input", "output") and price.tiers and price.base:
                factor = max(1, float(price.tiers[-1].price / price.base))
                long_context |= {"over": str(price.tiers[0].start), ours: f"{factor:g}"}
            price = price.base
        if price is not None:
            fields[ours] = f"{float(price):.6f}".rstrip("0").rstrip(".")
    if len(long_context) == 3:
        fields["long_context"] = flow(long_context)
    return flow(dict(sorted(fields.items()))) if "input" in fields else None


def flow(fields: dict[str, str]) -> str:
    return "{" + ", ".join(f"{key}: {value}" for key, value in fields.items()) + "}"


def main() -> None:
    providers = {one.id: one for one in importlib.import_module("genai_prices.data").providers}
    names = [(re.sub(r"(-\d{8})?(-v\d+)?(:\d+)?$", "", one.id), one) for one in providers["aws"].models]
    names += [(one.id, one) for one in providers["openrouter"].models if "/" in one.id]
    version = importlib.metadata.version("genai-prices")
    print(
        f"# Written by scripts/prices. The figures are from Pydantic's genai-prices {version} (MIT licence)."
    )
    for name, price in sorted({name: entry(model) for name, model in names}.items()):
        if price:
            print(f'"{name}": {price}')


if __name__ == "__main__":
    main()
