"""Everything that evaluate.py does not do alone. Nothing here is public."""

from . import core as core  # first, since every other module builds on it
