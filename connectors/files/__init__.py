"""Files that sellers download, type or upload, in and out."""
