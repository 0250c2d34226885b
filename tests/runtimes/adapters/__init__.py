"""One module for each real runtime. worker.py says what they provide."""
