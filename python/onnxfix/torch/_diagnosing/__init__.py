"""Explain a failure or a mismatch in terms of the user's model."""
