"""Speed against the peers (`python -m benchmarks`) and coverage (`python -m benchmarks.coverage`)."""
