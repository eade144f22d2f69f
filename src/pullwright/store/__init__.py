"""The database: its tables, its migrations, and the classes that read and write them."""
