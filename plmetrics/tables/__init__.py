"""The verbs: data in, one tidy table out."""
