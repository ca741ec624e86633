"""How alike two languages are, by sound, text and typology, and a ranking from that."""
