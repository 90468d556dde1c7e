"""Make one text shorter, in time bounded by its size. No I/O but reading our own data files."""
