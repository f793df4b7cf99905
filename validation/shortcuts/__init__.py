"""Does `auditor shortcuts` find what was planted, and nothing else? Does `invariance` tell a model from its twin?"""
