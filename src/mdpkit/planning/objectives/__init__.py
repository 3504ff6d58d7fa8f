"""One file for each objective: how it is posed to a method, and the proof of its bound."""
