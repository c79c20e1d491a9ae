"""Bring the config.json of an older format up to the present one, in memory. The folder is never changed."""

from collections.abc import Mapping
from typing import Any

from polylm_torch.text.streams import recognise

FORMAT_VERSION = 5  # since format 2, only fields that have defaults were added, so 2 to 4 need no step


def migrated(config: dict[str, Any], counts: Mapping[str, int]) -> dict[str, Any]:
    return _from_format_1(config, counts) if config["format_version"] == 1 else config


def _from_format_1(config: dict[str, Any], counts: Mapping[str, int]) -> dict[str, Any]:
    """It had no token stream, towers or checksums, and knew one recipe of several stages."""
    run = config.get("run")
    if isinstance(run, dict) and isinstance(run.get("origin"), dict) and run["origin"].get("preset") == "quick":
        senses_to_come = run.get("senses_to_come")
        run = run | {"recipe": "quick"}
        if senses_to_come is not None:
            run |= {"stages_left": 1, "settings": {"senses_to_come": senses_to_come}}
    return config | {"format_version": 2, "stream": {"name": recognise(counts).name}, "run": run}
