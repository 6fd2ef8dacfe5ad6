"""Visual Dynamics' synthetic shapes, which are drawn as they are needed."""
