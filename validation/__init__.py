"""Measures how often the auditor is wrong, on subjects whose truth is known. Run it with `make validate`."""
