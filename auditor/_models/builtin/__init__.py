"""The checkpoints that `auditor train` writes."""
