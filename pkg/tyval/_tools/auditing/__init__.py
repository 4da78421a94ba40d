"""What a checkpoint or a model loses in a narrow format."""
