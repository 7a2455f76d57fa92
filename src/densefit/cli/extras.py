"""Libraries that the base install leaves out."""

from importlib.util import find_spec


def require_extra(extra: str, module: str, feature: str) -> None:
    if find_spec(module) is None:
        raise ImportError(f"{feature} needs an extra: pip install 'densefit[{extra}]'")
