"""Results as lines of text. A view styles its lines; the caller decides on colour."""
