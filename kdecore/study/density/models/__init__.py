"""Observation models: each turns a sample into the data that an estimator sees."""
