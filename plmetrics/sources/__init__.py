"""From files, folders, tables and frames to chunks of rows."""
