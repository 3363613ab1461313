"""What a report says. Each module makes a finding, a section or both from the report's tables."""
