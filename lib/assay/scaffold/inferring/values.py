"""What a field looks like before its column has a type: a value, a unit, or a marker for no value."""

from assay.sources.csv.fields import FLAG_AFTER

# What only a program writes for "no value". It is that in text too, where a typed column shows that it is.
PROGRAM_MARKERS = ("NULL", "null", "\\N", "<NA>", "#N/A", "NaN")
# A statistical office's mark after a number or its `:`, as the macros `unflagged` and `flag_of` have it.
FLAG = rf"[\d:]({FLAG_AFTER})$"
CURRENCIES = "EUR|USD|GBP|CHF|CAD|AUD|JPY|SEK|NOK|DKK|PLN|INR"
DASH = rf"^([$€£¥]|{CURRENCIES})\W*[-–—]$|^[-–—]\W*([$€£¥]|{CURRENCIES})$"  # as in `dash_as_zero`
UNITS = f"{CURRENCIES}|kg|mg|g|t|lbs?|oz|km|cm|mm|m|mi|ft|ml|l|ms|s|min|h|kWh|kW|W|V|hPa|°C|°F|[kMG]B|pcs"
