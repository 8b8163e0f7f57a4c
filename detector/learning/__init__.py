"""From recordings to a model. Only this part needs PyTorch, apart from running a graph model."""
