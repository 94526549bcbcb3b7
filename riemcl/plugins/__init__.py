"""How plugins are found, and their options read. No kind of plugin is known here."""
