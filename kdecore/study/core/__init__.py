"""What every study has: a problem, procedures, losses, rates and results.

Nothing here knows what a density or a coreset is. The terms are these:

- The grid holds the values of a study's parameters other than n.
- A place is one target, one sample size n and one point of the grid.
- A cell is one method and one loss at a place, and a trial is one replicate of a cell.
- A size is the number of points in a coreset. It is None for a procedure that takes no size.
- A curve is a risk or a size as n and the grid vary. Its value at one place is a height.
- The manifest is the dict of a study's arguments that is saved with its results.
"""
