"""The plain modules that `auditor train` builds, and their checkpoint format."""
