"""The studies of the c-ANEMON paper, and the speed of its predictor."""
