"""Integrals and suprema of an estimate's error over all of space, with their numerical errors.

A `Survey` holds what depends on the truth alone: a mesh of boxes that is fine where the target has
mass. A `Residual` sets an estimate beside it. Each loss refines its own copy of that mesh, by an
`Explorer`, so that no loss depends on which were computed before it.
"""
