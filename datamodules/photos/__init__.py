"""Collections of roughly framed photos, with or without true depth: any folder, and synface."""
