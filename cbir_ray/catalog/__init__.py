"""The SQLite catalog of slides, sessions, labels and tokens."""
