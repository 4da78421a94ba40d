"""Writing a model or a checkpoint as a recipe rounds it."""
