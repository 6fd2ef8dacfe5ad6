"""One LightningModule a paper, beside its networks, losses, scores and pictures."""
