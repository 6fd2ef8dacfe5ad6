"""A mesh head that is not the paper's, and gives clean surfaces after minutes of training."""
