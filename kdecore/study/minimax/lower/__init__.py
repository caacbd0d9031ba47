"""Lower bounds on the minimax risk, each from the Bayes risk of a prior on the class.

The main prior is a hypercube of densities, as in Assouad's lemma. Its parts have these names:

- An `Outline` is the shape of a bump along one axis, with width 1 and height 1.
- A `Row` is some equal bumps side by side along one axis. Each bump fills one cell.
- A block is a grid of bumps, the product of one row for each axis.
- The `Base` is the density to which the bumps are added: a constant floor, plus one wide bump that
  is called the hill.
- A `Cube` is the prior: the base, plus each bump of the block with an independent random sign.

The radius of a function is the seminorm that defines the class, which must be at most L.
"""
