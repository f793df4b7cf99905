"""Models of real text that are trained to mislead with their attention, each beside an honest twin."""
