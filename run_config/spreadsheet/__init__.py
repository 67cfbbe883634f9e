"""CSV files as spreadsheets save them. Settings need them, since the sites set `clients`."""

from run_config.spreadsheet.cells import categories, is_missing, natural_order
from run_config.spreadsheet.sheet import Column, Sheet, count_sites, read_sheet

__all__ = [
    "Column",
    "Sheet",
    "categories",
    "count_sites",
    "is_missing",
    "natural_order",
    "read_sheet",
]
