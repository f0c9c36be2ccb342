"""The caller's data: tables, labels, periods, features, twins and donors."""
