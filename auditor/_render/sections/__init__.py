"""What to say of an audit or a batch, decided once and kept as plain data. `audit` and `batch` gather it."""
