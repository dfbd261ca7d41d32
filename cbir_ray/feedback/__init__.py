"""Learning from the hits that a user marks right or wrong."""
