"""Integrals and suprema of an estimate's error over all of space, with their numerical errors.

- A `Chart` maps all of space to a bounded box, and a `Mesh` divides that box into cells.
- A `StartingMesh` depends on the truth alone, and is fine where the target has mass.
- A `Residual` pairs an estimate with the truth. It is what a loss works on.
- Each loss refines its own copy of the starting mesh, an `AdaptiveMesh`, so that no loss depends
  on which others were computed before it.
- A *probe* is a value of the estimate away from the nodes, which may reveal a spike between them.
- The *gap* is the estimate minus the truth, and a *leaf* is a cell that has not been cut.
- The chart's *core* is the box that holds most of the target's mass. *Depth* is a logarithmic
  distance from the core.
"""
