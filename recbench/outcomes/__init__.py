"""What the functions of the API return, and how a stored one is found and opened again."""
