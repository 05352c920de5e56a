"""Moving estimators between stores: export, import, merge, dump and restore, and their validation."""
