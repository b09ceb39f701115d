"""Reads the add-on's preferences. `ui.preferences` declares and draws them."""

import json
import os
from typing import Any

import bpy

ADDON = __package__ or ""
VARIABLE = "MATSMITH_WORKER"


def current() -> Any:
    return bpy.context.preferences.addons[ADDON].preferences


def own_command() -> str:
    return str(os.environ.get(VARIABLE) or current().worker).strip()


def worker_options() -> tuple[str, ...]:
    return () if current().precision == "auto" else ("--precision", current().precision)


def idle_seconds() -> float:
    return float(current().idle_minutes * 60)


def agreed_models() -> list[str]:
    return list(json.loads(current().agreed))


def agree_to(model: str) -> None:
    if model not in agreed_models():
        current().agreed = json.dumps([*agreed_models(), model])
        bpy.context.preferences.is_dirty = True
