"""The benchmarks. Run `python -m tools.bench --help` in a checkout; docs/performance.md has the method."""
