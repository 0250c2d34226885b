"""Keep what torch.export and the tracer would freeze or lose, while they run the model."""
