"""The reasons for one prediction, found by predicting again with a link or a value removed."""
