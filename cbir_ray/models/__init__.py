"""What callers send and receive: the same models in Python and over HTTP."""
