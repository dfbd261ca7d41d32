"""Regions drawn on slides, in and out of QuPath, ImageScope and spreadsheets."""
