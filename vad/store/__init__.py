"""The Parquet store: its tables, its record of finished work, and SQL over it."""
