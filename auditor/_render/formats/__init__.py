"""Layout only. Each format has `of_audit(Account)` and `of_batch(Batch)`, and makes users' text inert."""
