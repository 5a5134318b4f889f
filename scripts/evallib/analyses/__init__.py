"""One question for each module."""
