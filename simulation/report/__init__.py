"""Reports: folders are read, turned into tables and figures, and written in each format."""
