"""The page, CSV, Markdown and LaTeX, in each of which the user's text stays text."""
