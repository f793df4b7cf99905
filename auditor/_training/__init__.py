"""`auditor train`: small models to audit."""
