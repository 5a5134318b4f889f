"""Live retrievers, their replies, and saved runs."""
