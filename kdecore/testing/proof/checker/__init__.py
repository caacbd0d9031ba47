"""The checker, which replays every step of a proof. It imports none of the search."""
