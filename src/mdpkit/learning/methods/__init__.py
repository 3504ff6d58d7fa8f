"""The methods of `learn`, one to a file."""
