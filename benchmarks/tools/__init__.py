"""One script for each tool that is timed. Each runs in that tool's own environment."""
