"""One file for each method. A method proposes values; it never judges them."""
