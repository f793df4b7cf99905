"""Shows results: `sections` decide what to say, `views` know each kind of input, and `formats` lay it out."""
