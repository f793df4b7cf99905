"""What a record and a data set are, and the reader of texts."""
