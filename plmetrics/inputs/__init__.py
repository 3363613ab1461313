"""From files and frames to checked rows."""
