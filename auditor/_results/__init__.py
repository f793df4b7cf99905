"""What an audit found: typed results, their folder, judging and comparing. No torch."""
