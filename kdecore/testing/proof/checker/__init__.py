"""All that a proof must get past. It imports nothing else of kdecore, and nothing that guesses."""
