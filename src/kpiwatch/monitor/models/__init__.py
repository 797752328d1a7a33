"""The life of a model: when one is trained, whether it takes over, and the way back."""
