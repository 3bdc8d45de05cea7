"""The fact database: finding tables, reading and checking them, and holding them as integers."""
