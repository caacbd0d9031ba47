"""Proved bounds on the norms of signed kernel sums; docs/certificate.md has the proofs."""
