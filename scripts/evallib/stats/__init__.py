"""Numbers in, numbers out. Nothing here imports the rest of the project."""

ALPHA = 0.05
MIN_UNITS = 6  # five sign flips cannot give a two-sided p under 2/32
