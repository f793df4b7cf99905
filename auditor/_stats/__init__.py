"""How good a model's predictions are. Training and the checks of the model itself share these."""
