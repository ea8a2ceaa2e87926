"""Benchmarks. Run one as `python -m benchmarks NAME`; each is a module here with a `main`."""
