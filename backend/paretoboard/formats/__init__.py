"""File readers and writers: tables, fronts, run archives, plots and the report template. No database access."""
