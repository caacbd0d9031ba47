"""The "matched" method: rows and weights fitted to the loss at the queries that will be asked."""
