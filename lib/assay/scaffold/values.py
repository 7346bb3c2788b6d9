"""What a field looks like before its column has a type: a value, a unit, or a marker for no value."""

import re

# In a column of numbers, dates or flags these mean "no value". In a column of text they are text.
MARKERS = [
    *("", "na", "n/a", "n.a.", "#n/a", "#div/0!", "nan", "nat", "null", "none", "<na>", "\\n", "0000-00-00"),
    *("*", "**", "***", "****", "-", "--", "---", "–", "—", ".", "..", "...", "…", "?", ":"),
]
# What only a program writes for "no value". It is that in text too, where a typed column shows that it is.
PROGRAM_MARKERS = ("NULL", "null", "\\N", "<NA>", "#N/A", "NaN")
# A statistical office's mark after a number or its `:`, as the macros `unflagged` and `flag_of` have it.
_AFTER = r" [bcdefnprsuz]{1,3}| ?[(\[][A-Za-z]{1,3}[)\]]| ?[*†‡]{1,3}"
FLAG = rf"[\d:]({_AFTER})$"
CURRENCIES = "EUR|USD|GBP|CHF|CAD|AUD|JPY|SEK|NOK|DKK|PLN|INR"
UNITS = f"{CURRENCIES}|kg|mg|g|t|lbs?|oz|km|cm|mm|m|mi|ft|ml|l|ms|s|min|h|kWh|kW|W|V|hPa|°C|°F|[kMG]B|pcs"
_NAMED_DAY = r"\d\d?[ -][A-Za-z]{3,9}[ -]\d{2,4}|[A-Za-z]{3,9} \d\d?, \d{4}"
VALUE = re.compile(rf"[-+(]?[$€£]?[.,]?\d[\d.,/: -]*(?:T[\d:.+Z-]+|[eE][-+]\d+|\)|{_AFTER})?|{_NAMED_DAY}")
PERIOD = re.compile(rf"(?:1[6-9]|2[01])\d\d(?:[-/]\d\d?){{0,2}}|\d\d?[./-]\d\d?[./-]\d{{2,4}}|{_NAMED_DAY}")
