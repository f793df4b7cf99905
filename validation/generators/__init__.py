"""Generators whose true sources are known."""
