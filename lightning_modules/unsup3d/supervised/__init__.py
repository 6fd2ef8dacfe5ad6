"""The paper's supervised baseline: its depth network alone, trained on true depth."""
