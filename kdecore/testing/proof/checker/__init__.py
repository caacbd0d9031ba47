"""The mathematics that a proof must get past. It imports nothing that guesses."""
