"""What every study has: a problem, procedures, losses, rates and results.

Nothing here knows what a density or a coreset is.
"""
