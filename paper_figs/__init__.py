"""The figures, drawn from saved tables. Run `python -m paper_figs`."""
