"""What a report records of a model: its parts, their libraries' versions, and their settings."""

import sys
from inspect import signature
from typing import Any

from shufflewise._models.forms import Estimator
from shufflewise._models.pipelines import unwrap
from shufflewise._utils.wording import printable

KNOWN_AS = {"sklearn": "scikit-learn"}
LONGEST_SETTING = 60
"""A longer value is data, such as a list of columns, and a report names only its type."""


def describe(estimator: Estimator) -> dict[str, str]:
    inner = unwrap(estimator)
    parts = (*inner.steps, inner.model)
    packages = dict.fromkeys(type(part).__module__.partition(".")[0] for part in parts)
    versions = {name: getattr(sys.modules.get(name), "__version__", None) for name in packages}
    found = {
        "model": ", then ".join(getattr(part, "__name__", type(part).__name__) for part in parts),
        "library": ", ".join(
            f"{KNOWN_AS.get(name, name)} {each}" for name, each in versions.items() if each
        ),
        "settings": printable(_settings(inner.model)),
    }
    return {name: text for name, text in found.items() if text}


def _settings(model: Estimator) -> str:
    """Return the settings that are not the class's defaults, with those of any models inside."""
    try:
        settings = model.get_params(deep=False)
        defaults = {name: each.default for name, each in signature(type(model)).parameters.items()}
    except Exception:  # Any object may be a model, and its settings are only a record.
        return ""
    texts = {name: _as_text(value) for name, value in settings.items()}
    changed = (name for name in texts if texts[name] != _as_text(defaults.get(name)))
    return ", ".join(f"{name}={texts[name]}" for name in changed) or "the defaults"


def _as_text(value: Any) -> str:
    """Never give a `repr` that may hold an address, which would differ from run to run."""
    if hasattr(value, "get_params") and not isinstance(value, type):
        return f"{type(value).__name__}({_settings(value).removesuffix('the defaults')})"
    if isinstance(value, list | tuple) and any(isinstance(each, tuple) for each in value):
        return f"[{', '.join(map(_as_text, value))}]"
    if isinstance(value, tuple) and any(hasattr(each, "get_params") for each in value):
        return f"({', '.join(map(_as_text, value))})"
    text = repr(value)
    if len(text) <= LONGEST_SETTING and " at 0x" not in text.casefold():
        return text
    return str(getattr(value, "__name__", f"<{type(value).__name__}>"))
