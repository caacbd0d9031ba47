"""The "auto" method: an importance sample, balanced to match the loss near the fit and far from it.

`plan` is the entry point, and it works in three steps.

1. `reference` fits the data, and draws a large reference sample that has the same fit. The sample
   stands in for the data from then on. `stencil` measures a gradient by finite differences.
2. `probes` draws random queries at every distance from the fit.
3. `method` chooses rows and weights whose sums match the reference sample's: the weight of each
   class, the loss and its gradient at the fit, and the loss at the probes. `weights` has the
   numerical routines for this.
"""
