"""Atlases: representative patches of each histological type, after Belhomme et al. (2011)."""
