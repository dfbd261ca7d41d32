"""What a library keeps on disk: the catalog and the index files."""
