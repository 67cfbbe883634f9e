"""What a report says, in no format yet."""
