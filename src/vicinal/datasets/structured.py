"""Public sequences and trees. docs/sequences.md and docs/trees.md credit their authors."""

from vicinal.datasets.sources import PublicFile

_GITHUB = "https://raw.githubusercontent.com"
_VOWELS = f"{_GITHUB}/sktime/sktime/7bd7d1620c0656f3210eeb850bb1c0034159ee47/sktime/datasets/data/JapaneseVowels"
_PROTEINS = f"{_GITHUB}/reubenng/proteinpredict/4f66c2897b01f66a16c771778d45cd1f58a9a401"
_SENTIMENT = f"{_GITHUB}/prrao87/fine-grained-sentiment/a4401669eecbe9dda494faf36afe1e6a0b065a38/data/sst/raw_data"
_SUNSPOTS = f"{_GITHUB}/jbrownlee/Datasets/d20fcb6402ae34e653d4513b00f39257bb37ed7f"


def _file(name: str, base: str, sha256: str) -> PublicFile:
    return PublicFile(name, f"{base}/{name.rpartition('/')[2]}", sha256)


JAPANESE_VOWELS = {
    part: _file(f"japanese_vowels/JapaneseVowels_{part.upper()}.ts", _VOWELS, sha256)
    for part, sha256 in {
        "train": "68a430eabd919cc77f40b1f5f3bc0dcafacc1486bca9260785aeb7d262cc78cd",
        "test": "b3d41d6a0ca3bcad3afb9ca7d4365382aa51341e2e58bae2a574babdda5b9462",
    }.items()
}
QIAN_SEJNOWSKI = {
    part: _file(f"protein_ss_qian_sejnowski/protein-secondary-structure.{part}", _PROTEINS, sha256)
    for part, sha256 in {
        "train": "d30a9151538dc5d82bcea09398cefe0d5d2147972bcf2bade6407fa728c66b32",
        "test": "19ef9733125778e6bb6df38963868ddf057318e2641ec11eb2e642f8b1b09d3d",
    }.items()
}
SENTIMENT_TREEBANK = {
    part: _file(f"sst/{part}.txt", _SENTIMENT, sha256)
    for part, sha256 in {
        "train": "e2f3f41b0b1e6d4dddc0effe3bfc2d27ed8928079aa9a03d652311614fc5feb7",
        "test": "6e54806dee95cf80cd918e7dfb3f6770f6df24bf826f289a4d1f709e1c8f6761",
    }.items()
}
SUNSPOTS = _file(
    "sunspots/monthly-sunspots.csv", _SUNSPOTS, "c4ec8cc57d9f6fb6ecdb3e1f37f25b6f4badd5124c55931052b0cd2fc3bc71f3"
)
