"""`make reproduce`: published experiments, run again with the auditor. One package for each paper."""
