"""Benchmarks. `make bench` runs them all; docs/performance.md explains the method."""
