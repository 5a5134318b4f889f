"""Blocks become pages, plots and tables."""
