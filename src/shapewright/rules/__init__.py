"""Shape arithmetic that the formats share. It knows no operator's name."""
