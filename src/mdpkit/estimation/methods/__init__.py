"""The methods of `estimate`, one to a file."""
