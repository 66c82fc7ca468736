"""Matplotlib figures. None of them touches pyplot or any global setting."""
