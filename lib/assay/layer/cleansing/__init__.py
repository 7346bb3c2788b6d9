"""From a staged view to clean rows and the quarantine, with every row accounted for."""
