"""Names and numbers, made to fit."""

from unicodedata import east_asian_width


def clip(name: str, width: int = 40) -> str:
    """`name` in about `width` Latin letters' room. The middle goes, since long names often differ only at the end."""
    if len(name) <= width and _room(name) <= width:
        return name
    sample = name[:width] + name[-width:]
    n_kept = (width - 1) * len(sample) // _room(sample)
    return f"{name[: n_kept - n_kept // 3]}…{name[len(name) - n_kept // 3 :]}"


def compact(count: int) -> str:
    """A count in at most four characters."""
    if count < 1000:
        return str(count)
    value, unit = (count / 1e3, "k") if count < 999_500 else (count / 1e6, "M")
    return f"{value:.{int(value < 9.95)}f}{unit}"


def percent(share: float | None, decimals: int = 1) -> str:
    return "–" if share is None else f"{share:.{decimals}%}"


def _room(name: str) -> int:
    return sum(2 if east_asian_width(character) in "WF" else 1 for character in name)
