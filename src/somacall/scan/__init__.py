"""Planning and running the one pass over the reads; panels of normals."""
