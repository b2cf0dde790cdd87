"""Finished work under keys, as Parquet files."""
