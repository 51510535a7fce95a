"""Chat, encoder and speech back ends behind small protocols."""
