"""The index files: feature maps, the space in which windows are compared, and their codes."""
