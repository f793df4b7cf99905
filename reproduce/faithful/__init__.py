"""Not a paper: what `auditor train --faithful` gains and costs."""
