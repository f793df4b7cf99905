"""Heatmaps without checks: what `auditor explain` and `auditor.Explainer` share."""
