"""Reads what users pass: tables, labels, keys, weights, starts and metrics. The native core checks the values."""
