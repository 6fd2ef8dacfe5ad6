"""One LightningDataModule a dataset, with its parser, generator and typed batch."""
