"""Finds the embeddings, attention and logits of an unedited module, and proves what it found."""
