"""Benchmarks: `python -m asv_bench.table` prints them beside their peers, and asv tracks them."""
