"""Heo et al., "Uncertainty-Aware Attention for Reliable Interpretation and Prediction" (NeurIPS 2018)."""
