"""The server: HTTP, actors, placement and scaling. No other package imports Ray."""
