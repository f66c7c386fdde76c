"""What vicinal raises and warns of."""

from importlib.util import find_spec


class InputError(ValueError):
    """Something that the user must mend. The message names the place, the value and the remedy."""


class MissingExtraError(InputError, ImportError):
    """An optional part of vicinal is not installed."""


class DataWarning(UserWarning):
    """The run goes on, but the user should know this about the data."""


class ConvergenceWarning(UserWarning):
    """An iteration reached its cap before it settled."""


def require_extra(extra: str, module: str) -> None:
    """Say which extra to install if `module` is absent."""
    if find_spec(module) is None:
        raise MissingExtraError(
            f'This needs {module}, from the {extra!r} extra. In the vicinal folder: pip install ".[{extra}]"'
        )
