"""Reading and writing tables and archives."""
