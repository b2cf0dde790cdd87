"""One file for each row of the table. Its docstring says exactly what is timed."""
