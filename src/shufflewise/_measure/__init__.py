"""Score, shuffle, score again, average: in memory or on Dask."""
