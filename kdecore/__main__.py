"""`python -m kdecore`."""

from kdecore.cli import main

if __name__ == "__main__":
    main(prog_name="kdecore")
