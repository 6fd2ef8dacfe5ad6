"""A scene model that is not the paper's, and that works on photos after training on generated scenes alone."""
