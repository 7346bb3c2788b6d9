"""What a draft must satisfy to be published."""
