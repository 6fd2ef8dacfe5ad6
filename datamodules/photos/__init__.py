"""Collections of roughly framed photos, with or without true depth: CelebA, synface and any folder."""
