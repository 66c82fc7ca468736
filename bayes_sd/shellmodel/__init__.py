"""The shell model: valence spaces, interactions and an M-scheme solver."""
