"""From a checkpoint, a folder, a hub name or a wrapped module to a verified `Model`."""
