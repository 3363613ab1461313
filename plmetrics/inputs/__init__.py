"""The rules for labels, scores and weights, and the checked rows that follow from them."""
