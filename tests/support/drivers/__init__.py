"""Code that runs one family of sonde's commands and collects the results."""
