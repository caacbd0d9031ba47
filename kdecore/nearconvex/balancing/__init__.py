"""The "auto" method: an importance sample, balanced to agree with the data near the fit and far."""
