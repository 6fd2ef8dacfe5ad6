"""One parser for each mesh format. Each returns `Polygons`, and raises ValueError with what is wrong with the file.

`oneview.meshes.files` checks and triangulates the polygons, and adds the file's name to the error.
"""
