"""Which result meets which label."""
