"""The search for a proof. It may guess as it likes, because the checker replays what it finds."""
