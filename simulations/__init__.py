"""The studies that test the papers' rates. Run them with `python -m simulations`."""
