"""Tenant-scoped storage, on SQLite or Valkey, behind one small interface."""
