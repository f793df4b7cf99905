"""Hugging Face folders, hub names, bare weights and adapters."""
