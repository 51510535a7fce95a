"""What the property tests draw from."""

import copy
import os

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

ODD_TEXTS = [
    "",
    " ",
    "\0",
    "a\0b",
    "\ud800",
    "\udfff\ud83d",
    "\ufeff",
    "%",
    "İß",
    "😀" * 300,
    "0001-01-01T00:00+23:59",
]
ODD_NUMBERS = [
    -1,
    0,
    2**31 - 1,
    2**31,
    2**63,
    -(2**63) - 1,
    10**400,
    1e308,
    5e-324,
    float("nan"),
    float("inf"),
]

scalars = st.sampled_from([*ODD_TEXTS, *ODD_NUMBERS, None, True]) | st.text(max_size=20) | st.integers()
anything = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(ODD_TEXTS), inner, max_size=2)
    ),
    max_leaves=4,
)


def examples(count):
    """Examples share one server and change its state, so a failure is reported as it was found."""
    return settings(
        max_examples=count * int(os.environ.get("FUZZ_FACTOR", "1")),
        suppress_health_check=list(HealthCheck),
        phases=[Phase.explicit, Phase.generate],
    )


def places(value, path=()):
    """The path to everything inside a JSON value."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield (*path, key)
            yield from places(value[key], (*path, key))


def replaced(value, path, new):
    inner = value = copy.deepcopy(value)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = new
    return value


def spoiled(sound):
    """A sound JSON value with anything at all in one place, which gets further than noise does."""
    return st.builds(replaced, st.just(sound), st.sampled_from(list(places(sound))), anything)
