"""The actors that do long work, and handing it out."""
