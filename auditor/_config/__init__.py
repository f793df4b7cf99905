"""Settings and policy, validated against the definitions that are handed in."""
