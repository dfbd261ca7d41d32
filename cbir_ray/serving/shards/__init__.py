"""The actors that hold the shards, and routing work to them."""
