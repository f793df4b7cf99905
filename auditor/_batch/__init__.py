"""Many checkpoints. One process, with no torch, plans and writes; worker processes audit."""
