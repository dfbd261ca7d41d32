"""Search a slide archive by example."""
