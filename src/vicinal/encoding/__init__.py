"""Columns to numbers, fitted once and saved with the model."""

from vicinal.encoding.encoder import ColumnEncoder, Features

__all__ = ["ColumnEncoder", "Features"]
