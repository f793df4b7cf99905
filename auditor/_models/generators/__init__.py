"""Models that write an answer from sources: Hugging Face's causal and encoder-decoder ones."""
