"""The default method: spread scores, boosted trees and an unrolled RNCC, blended on held-out labels."""
