"""Jain and Wallace, "Attention is not Explanation" (2019), with the control of Wiegreffe and Pinter (2019)."""
