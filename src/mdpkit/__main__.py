"""`python -m mdpkit` is the `mdpkit` command."""

from mdpkit.cli import main

if __name__ == "__main__":
    main()
