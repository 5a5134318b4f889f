"""Numbers in, numbers out. Nothing here imports the rest of the project."""
