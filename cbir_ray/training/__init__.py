"""Fitting the default encoder's heads to real slides. No label is used."""
