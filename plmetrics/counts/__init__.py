"""From checked rows to the sums and the count table that every metric reads."""
