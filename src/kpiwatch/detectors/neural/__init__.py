"""What the neural detectors share: the trainer, the choice of hardware, and a fast GRU."""
