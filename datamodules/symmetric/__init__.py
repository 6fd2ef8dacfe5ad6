"""Generated pictures of symmetric objects with true depth, in the layout of synface."""
