"""What builds and checks the site: Sphinx extensions, and the tables that they insert."""
