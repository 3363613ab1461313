"""Speed against the peers, and the coverage of intervals."""
