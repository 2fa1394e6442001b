"""Solvers. Any method may propose values; only a certificate makes them an answer."""
