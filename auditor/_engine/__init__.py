"""The flow of an audit and of an explanation: load, verify, plan, sample, measure in rounds, judge, assemble."""
