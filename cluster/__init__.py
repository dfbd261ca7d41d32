"""Ray clusters for cbir-ray."""
