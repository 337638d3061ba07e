"""Write list.json from the installed release of genai-prices. `make prices` runs this."""

import json
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from genai_prices import types
from genai_prices.data import providers

# The beginnings of the IDs that each maker's own API serves. The source also lists models that they resell or give away.
SERVED = {"anthropic": ("claude-",), "openai": ("gpt-", "chatgpt-", "codex-", "o", "text-"), "google": ("gemini-",)}
NOT_SERVED = ("gpt-oss",)
# What the source leaves out: models that cost the same as one that it has, and windows.
TWINS = {
    "claude-fable-5": ["claude-mythos-5"],
    "claude-fable-5-1": ["claude-mythos-5-1"],
    "gemini-3.1-pro-preview": ["gemini-3.1-pro-preview-customtools"],
}
WINDOWS = dict.fromkeys(["gemini-2.5-pro", "gemini-3-pro-preview", "gemini-3.1-pro-preview"], 1_048_576)
RATES = ("input", "output", "cache_read", "cache_write")


def spellings(clause: Any) -> Iterator[str]:
    """Yield the IDs that a rule spells out. A prefix counts only as itself, since a later model may share it."""
    for inner in getattr(clause, "or_", []):
        yield from spellings(inner)
    for field in ("equals", "starts_with", "contains"):
        if hasattr(clause, field):
            yield getattr(clause, field)


def rates(prices: types.ModelPrice) -> dict[str, Any]:
    short, long, thresholds = {}, {}, set()
    for name in RATES:
        rate = getattr(prices, name + "_mtok", None)
        if isinstance(rate, types.TieredPrices):
            thresholds.update(tier.start for tier in rate.tiers)
            short[name], long[name] = float(rate.base), float(rate.tiers[-1].price)
        elif rate is not None:
            short[name] = long[name] = float(rate)
    if len(thresholds) > 1:
        raise ValueError(f"Price has room for one tier of long prompts, but these have more: {prices}")
    return short | ({"long": {"above": thresholds.pop()} | long} if thresholds else {})


def periods(model: types.ModelInfo) -> list[dict[str, Any]]:
    if isinstance(model.prices, types.ModelPrice):
        return [rates(model.prices)]
    return [
        ({"from": f"{period.constraint.start_date}T00:00:00Z"} if period.constraint else {}) | rates(period.prices)
        for period in model.prices
    ]


def rows(provider: types.Provider) -> Iterator[dict[str, Any]]:
    for model in provider.models:
        if not model.id.startswith(SERVED[provider.id]) or model.id.startswith(NOT_SERVED):
            continue
        ids = sorted(name for name in {model.id, *spellings(model.match)} if provider.find_model(name) is model)
        ids += [twin for twin in TWINS.get(model.id, []) if provider.find_model(twin) in (None, model)]
        prices = periods(model)
        if ids and all("input" in period for period in prices):
            window = model.context_window or WINDOWS.get(model.id, 0)
            yield {"endpoint": provider.id, "ids": ids, "window": window, "periods": prices}


def main() -> None:
    source = distribution("genai-prices")
    credit = json.dumps(f"genai-prices {source.version}, by Pydantic, under the MIT licence in list.LICENSE")
    models = ",\n".join(json.dumps(row) for maker in providers if maker.id in SERVED for row in rows(maker))
    folder = Path(__file__).parent
    (folder / "list.json").write_text(f'{{"source": {credit}, "models": [\n{models}\n]}}\n')
    (folder / "list.LICENSE").write_text(source.read_text("licenses/LICENSE"))


if __name__ == "__main__":
    main()
