"""The HTTP API over any backend. It needs no Ray."""
