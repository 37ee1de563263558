"""Rendered footage for the demo, the tests and the benchmarks."""
