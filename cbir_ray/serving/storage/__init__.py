"""Getting index files and slides to the nodes that need them."""
