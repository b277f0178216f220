"""Packs the hardware tests and the benchmarks for a machine that has only a GPU and its driver."""
