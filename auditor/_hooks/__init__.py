"""Reads and replaces tensors inside an unedited module, by intercepting its torch calls.

Forward hooks cannot do this: by the time a hook sees attention weights, they have been used.
"""
