"""Speed and memory, as ratios from one run. Not shipped with the package."""
