"""`claim`, with the paper filled in and where the formula comes from."""

from functools import partial

from kdecore.testing import claim

classical = partial(claim, paper="classical", formula="classical")

printed = partial(claim, paper="near-convex", formula="printed")
repaired = partial(claim, paper="near-convex", formula="repaired")
proof_step = partial(claim, paper="near-convex", formula="reconstruction")
our_bound = partial(claim, paper="near-convex", formula="library")

# Our copy of the density paper lacks its formulas, so none of them is tested as printed.
reconstructed = partial(claim, paper="density", formula="reconstruction")
library = partial(claim, paper="density", formula="library")
