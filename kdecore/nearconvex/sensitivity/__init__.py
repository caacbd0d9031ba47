"""Upper bounds on the share of a loss that one row can have."""
