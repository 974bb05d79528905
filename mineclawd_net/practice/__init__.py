"""Stand-ins for a model and a game, for the demo, the test tools and benchmarks."""
