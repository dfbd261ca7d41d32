"""Finding the places most like a query."""
