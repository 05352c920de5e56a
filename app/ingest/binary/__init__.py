"""Typed files: Parquet, Arrow IPC and Excel workbooks."""
