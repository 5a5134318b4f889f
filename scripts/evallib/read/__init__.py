"""A file or a Python object becomes native records."""
