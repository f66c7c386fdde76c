"""The published RNCC, and the methods that its paper compares it with."""

from vicinal.collective.rivals.content import ContentClassifier
from vicinal.collective.rivals.gibbs import GibbsClassifier
from vicinal.collective.rivals.iterative import IterativeClassifier
from vicinal.collective.rivals.markov import MarkovFieldClassifier
from vicinal.collective.rivals.propagation import LabelPropagationClassifier
from vicinal.collective.rivals.rncc import RNCCClassifier

__all__ = [
    "ContentClassifier",
    "GibbsClassifier",
    "IterativeClassifier",
    "LabelPropagationClassifier",
    "MarkovFieldClassifier",
    "RNCCClassifier",
]
