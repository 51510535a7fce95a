"""Routes translate and authorise; the rules live in the features. Each module here has a `router`."""

import importlib
import pkgutil

from fastapi import APIRouter


def all_routers() -> list[APIRouter]:
    return [
        importlib.import_module(f"{__name__}.{each.name}").router for each in pkgutil.iter_modules(__path__)
    ]
