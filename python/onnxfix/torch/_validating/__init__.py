"""Hold an export against the eager model."""
