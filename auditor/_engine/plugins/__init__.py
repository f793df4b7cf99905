"""Methods and checks of the user's own."""
