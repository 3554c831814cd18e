"""All that needs PyTorch. Only `shim` is imported before the program has imported that."""
